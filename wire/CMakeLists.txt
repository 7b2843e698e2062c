set(generated ${CMAKE_CURRENT_BINARY_DIR}/prorata.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/telemetry.pb.cc)
add_custom_command(
  OUTPUT ${generated} prorata.pb.h telemetry.pb.h
  COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR} wire/prorata.proto wire/telemetry.proto
  DEPENDS prorata.proto telemetry.proto)
add_custom_target(generated_headers DEPENDS ${generated})

prorata_library(proto GENERATED ${generated})
add_dependencies(prorata_proto generated_headers)
target_compile_options(prorata_proto PRIVATE -w)
target_include_directories(prorata_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(prorata_proto PUBLIC protobuf::libprotobuf-lite)

prorata_library(wire SOURCES *.cpp USES compute consensus proto)

# Boost.Beast is slow to optimise, and serves only the metrics and the dashboard.
set_source_files_properties(net/http_server.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
prorata_library(net
  SOURCES net/*.cpp
  USES system wire
  PRIVATE Boost::headers ZeroMQ Threads::Threads)
target_include_directories(prorata_net SYSTEM PRIVATE ${CPPZMQ_INCLUDE_DIR})
