# The libraries that every build needs. tools/setup installs them.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(CPPZMQ_INCLUDE_DIR zmq.hpp REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)

# Eigen's package takes a version to mean that major version only.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Eigen ${Eigen3_VERSION} in ${Eigen3_DIR} is too old; install 3.4 or later")
endif()

# Since version 22 protobuf needs Abseil, which only its own package file knows. Older builds often have no such file.
find_package(Protobuf QUIET CONFIG)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED MODULE)
endif()

# prorata_find_library(TARGET LIBRARY HEADER [FOLDERS...]) is for libraries whose package files cannot be relied on:
# they are missing or differ between systems, ask for packages that only static linking needs, or turn on OpenMP.
function(prorata_find_library target library header)
  find_library(${target}_LIBRARY ${library} PATH_SUFFIXES ${ARGN} REQUIRED)
  find_path(${target}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN} REQUIRED)
  add_library(${target} UNKNOWN IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${target}_LIBRARY}
                                             INTERFACE_INCLUDE_DIRECTORIES ${${target}_INCLUDE_DIR})
endfunction()
prorata_find_library(libarchive archive archive.h)
prorata_find_library(OpenBLAS openblas openblas_config.h openblas-pthread openblas)
prorata_find_library(ZeroMQ zmq zmq.h)

# Only Boost's headers are used, and packages of those alone have no file for CMake.
find_path(Boost_INCLUDE_DIR boost/version.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${Boost_INCLUDE_DIR})

# A portable build has a C++ runtime of its own, which a shared library that throws exceptions would not share.
add_library(fmt INTERFACE IMPORTED)
if(PRORATA_PORTABLE)
  target_link_libraries(fmt INTERFACE fmt::fmt-header-only)
  prorata_find_library(YamlCpp libyaml-cpp.a yaml-cpp/yaml.h)
else()
  target_link_libraries(fmt INTERFACE fmt::fmt)
  prorata_find_library(YamlCpp yaml-cpp yaml-cpp/yaml.h)
endif()

# Only spdlog's headers are used, because its library may hold another version of fmt.
find_path(SPDLOG_INCLUDE_DIR spdlog/spdlog.h REQUIRED)
add_library(spdlog INTERFACE IMPORTED)
target_include_directories(spdlog INTERFACE ${SPDLOG_INCLUDE_DIR})
target_compile_definitions(spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
