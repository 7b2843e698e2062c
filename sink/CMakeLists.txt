prorata_library(sink
  SOURCES allotment.cpp catalog.cpp client.cpp collector.cpp driver.cpp local_cluster.cpp manifest_download.cpp
          one_shot.cpp open_job.cpp operands.cpp put.cpp session.cpp status.cpp stored.cpp
  USES net)

prorata_library(formats
  SOURCES formats/columns.cpp formats/delimited.cpp formats/dialect.cpp formats/matrix_file.cpp
          formats/matrix_market.cpp formats/npy.cpp formats/npy_header.cpp formats/number_text.cpp formats/records.cpp
          formats/table_form.cpp formats/unpack.cpp
  USES compute system
  PRIVATE Eigen3::Eigen ZLIB::ZLIB)

prorata_library(regression
  SOURCES regression/design.cpp regression/regression.cpp regression/solvers.cpp
  USES formats sink
  PRIVATE Eigen3::Eigen)

# The library that users link: include/prorata, and no other symbol.
add_library(prorata SHARED $<TARGET_OBJECTS:prorata_sink>)
target_link_libraries(prorata PRIVATE prorata_net)
target_link_options(prorata PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,defs)
target_compile_features(prorata INTERFACE cxx_std_20)
set_target_properties(prorata PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
