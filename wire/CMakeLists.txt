set(generated ${CMAKE_CURRENT_BINARY_DIR}/prorata.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR} wire/prorata.proto
  DEPENDS prorata.proto)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

prorata_library(wire
  SOURCES *.cpp
  GENERATED ${generated}.cc
  USES compute consensus
  PRIVATE protobuf::libprotobuf-lite)
target_include_directories(prorata_wire SYSTEM PRIVATE ${PROJECT_BINARY_DIR})

# Boost.Beast is slow to optimise, and serves only the metrics and the dashboard.
set_source_files_properties(net/http_server.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
prorata_library(net
  SOURCES net/*.cpp
  USES system wire
  PRIVATE Boost::headers PkgConfig::ZeroMQ Threads::Threads)
target_include_directories(prorata_net SYSTEM PRIVATE ${CPPZMQ_INCLUDE_DIR})
