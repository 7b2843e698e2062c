find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/prorata)
pybind11_add_module(_core NO_EXTRAS bindings.cpp buffers.cpp interpreter.cpp)
set_target_properties(_core PROPERTIES UNITY_BUILD ${PRORATA_UNITY})
prorata_optimise(_core 1)
target_link_libraries(_core PRIVATE prorata_sink)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(_core PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

foreach(file __init__.py __main__.py _arrays.py _cluster.py _connection.py _core.pyi _indexing.py _pieces.py _sparse.py
             _stored.py _temporaries.py py.typed)
  configure_file(prorata/${file} ${package}/${file} COPYONLY)
endforeach()

# prorata.local() runs the program that lies in the package.
add_dependencies(_core prorata_program)
file(CREATE_LINK ../../prorata ${package}/prorata SYMBOLIC)
