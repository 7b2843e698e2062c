set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are none, and the scan would turn unity builds off
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Of what -O3 adds, only vectorised loops make this code faster. The rest makes the build slower.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")

# No -march: one binary runs on every machine of a cluster, and OpenBLAS picks its kernel on each.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Clang warns of a deprecated call inside libstdc++ 12's std::stable_sort, and of each co_await that only sleeps and
  # so ignores the messages that came in. The build with GCC still reports both kinds of mistake in our own code.
  add_compile_options(-Wno-deprecated-declarations -Wno-unused-result)
elseif(PRORATA_UNITY)
  # In a unity build GCC takes every source for a header, and so objects to local types in the frames of coroutines.
  add_compile_options(-Wno-subobject-linkage)
endif()
# This also keeps OpenBLAS, and so its pool of threads, out of libprorata.so and the Python module.
add_link_options(LINKER:--as-needed)
if(PRORATA_PORTABLE)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  set(CMAKE_INSTALL_REMOVE_ENVIRONMENT_RPATH ON)  # conda's compiler adds its own folder to the search path
endif()
if(PRORATA_WERROR)
  add_compile_options(-Werror)
endif()
if(PRORATA_SANITIZE)
  add_compile_options(-fsanitize=${PRORATA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PRORATA_SANITIZE})
endif()

# Sets the optimisation level of a target in a release build: 1 for code that is not on the path of a product.
function(prorata_optimise target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
endfunction()

# prorata_library(NAME SOURCES ... [GENERATED ...] [USES ...] [PRIVATE ...] [OPTIMISE LEVEL]) makes the static library
# prorata_NAME. A source may be a pattern such as jobs/*.cpp.
function(prorata_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIMISE" "SOURCES;GENERATED;USES;PRIVATE")
  if(arg_SOURCES)
    file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  endif()
  add_library(prorata_${name} STATIC ${sources} ${arg_GENERATED})
  set_target_properties(prorata_${name} PROPERTIES UNITY_BUILD ${PRORATA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(arg_OPTIMISE)
    prorata_optimise(prorata_${name} ${arg_OPTIMISE})
  endif()
  list(TRANSFORM arg_USES PREPEND prorata_)
  target_link_libraries(prorata_${name} PUBLIC ${arg_USES} PRIVATE fmt ${arg_PRIVATE})
  target_include_directories(prorata_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
endfunction()
