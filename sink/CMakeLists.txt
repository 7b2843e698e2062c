# What a sink decides, with no socket, thread or clock. Agents run it too, to repair stored matrices.
prorata_library(operations
  SOURCES allotment.cpp catalog.cpp collector.cpp links.cpp manifest_download.cpp one_shot.cpp open_job.cpp
          operands.cpp panel_job.cpp part_in_use.cpp put.cpp rebalance.cpp relay_plan.cpp ring_run.cpp session.cpp
          staging.cpp status.cpp stored.cpp summa.cpp
  USES wire)

prorata_library(sink SOURCES call_queue.cpp client.cpp driver.cpp local_cluster.cpp USES net operations)

prorata_library(formats
  SOURCES formats/columns.cpp formats/delimited.cpp formats/dialect.cpp formats/foreign_formats.cpp
          formats/matrix_file.cpp formats/matrix_market.cpp formats/missing_banner.cpp formats/npy.cpp
          formats/npy_header.cpp formats/number_text.cpp formats/quotes.cpp formats/records.cpp formats/row_numbers.cpp
          formats/table_form.cpp formats/table_rows.cpp formats/totals.cpp formats/unpack.cpp
  USES compute system
  PRIVATE Eigen3::Eigen ZLIB::ZLIB)

prorata_library(regression
  SOURCES regression/design.cpp regression/regression.cpp regression/solvers.cpp
  USES formats sink
  PRIVATE Eigen3::Eigen)

# The library that users link: include/prorata, and no other symbol.
add_library(prorata SHARED $<TARGET_OBJECTS:prorata_sink>)
target_link_libraries(prorata PRIVATE prorata_net prorata_operations)
target_link_options(prorata PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,defs)
target_compile_features(prorata INTERFACE cxx_std_20)
set_target_properties(prorata PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
