find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/prorata)
pybind11_add_module(_core NO_EXTRAS analysis.cpp bindings.cpp buffers.cpp interpreter.cpp)
set_target_properties(_core PROPERTIES UNITY_BUILD ${PRORATA_UNITY})
prorata_optimise(_core 1)
target_link_libraries(_core PRIVATE prorata_solvers fmt)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(_core PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/prorata prorata/*.py prorata/*.pyi prorata/py.typed)
foreach(file IN LISTS files)
  configure_file(prorata/${file} ${package}/${file} COPYONLY)
endforeach()

# prorata.local() runs the program that lies in the package.
add_dependencies(_core prorata_program)
file(CREATE_LINK ../../prorata ${package}/prorata SYMBOLIC)

# What a wheel holds. A plain `cmake --install` leaves it out.
set(into_wheel DESTINATION prorata COMPONENT python EXCLUDE_FROM_ALL)
list(TRANSFORM files PREPEND prorata/)
install(TARGETS _core prorata_program ${into_wheel})
install(FILES ${files} ${PROJECT_BINARY_DIR}/NOTICES ${into_wheel})
if(PRORATA_PORTABLE)  # so that auditwheel takes the libraries from where tools/wheel says
  install(CODE "file(RPATH_REMOVE FILE \"\${CMAKE_INSTALL_PREFIX}/prorata/$<TARGET_FILE_NAME:_core>\")"
          COMPONENT python EXCLUDE_FROM_ALL)
endif()
