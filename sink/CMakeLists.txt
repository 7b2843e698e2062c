# What a sink decides, with no socket, thread or clock. Agents run it too, to repair stored matrices.
prorata_library(operations
  SOURCES catalog/*.cpp multiply/*.cpp read/*.cpp runtime/*.cpp store/*.cpp summa/*.cpp upkeep/*.cpp
  USES config wire)

prorata_library(sink SOURCES client/*.cpp USES net operations)

prorata_library(formats
  SOURCES formats/*.cpp formats/packed/*.cpp
  USES compute system
  PRIVATE Eigen3::Eigen FastFloat::fast_float Iconv::Iconv libarchive ZLIB::ZLIB)

prorata_library(solvers
  SOURCES solvers/*.cpp
  USES sink
  PRIVATE Boost::headers Eigen3::Eigen)
# Eigen's factorisations take longer to compile than all the rest, and seldom change.
set_source_files_properties(solvers/factorisations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library that users link: include/prorata, and no other symbol.
add_library(prorata SHARED $<TARGET_OBJECTS:prorata_sink> $<TARGET_OBJECTS:prorata_solvers>)
target_link_libraries(prorata PRIVATE prorata_net prorata_operations)
target_link_options(prorata PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/client/exports.map LINKER:-z,defs)
target_compile_features(prorata INTERFACE cxx_std_20)
set_target_properties(prorata PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
