find_package(doctest REQUIRED)

prorata_library(test_support
  SOURCES fuzz/messages.cpp fuzz/mutation.cpp fuzz/targets.cpp simulation/liar.cpp simulation/storage_scenario.cpp
          simulation/scenario.cpp simulation/invariant_checker.cpp simulation/workload.cpp support/matrices.cpp
  USES formats net simulator
  PRIVATE protobuf::libprotobuf)

file(GLOB_RECURSE test_files CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${test_files} support/main.cpp)
target_link_libraries(unit_tests PRIVATE prorata_daemon prorata_picture prorata_test_support doctest::doctest fmt::fmt)
set_property(SOURCE wire/golden_test.cpp PROPERTY COMPILE_DEFINITIONS
  PRORATA_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_test(NAME units COMMAND unit_tests)

add_executable(simulate_faults simulation/main.cpp)
target_link_libraries(simulate_faults PRIVATE prorata_test_support fmt::fmt)
add_test(NAME simulation COMMAND simulate_faults 0 500)

# It links only in the fuzz preset, but is compiled in all, so that it is linted and stays whole.
add_library(fuzz_entry OBJECT fuzz/entry.cpp)
target_link_libraries(fuzz_entry PUBLIC prorata_test_support)
if(PRORATA_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

# Programs that use the library as its users do.
add_executable(library_example ../docs/example/example.cpp)
add_executable(cancelled_put system/cancelled_put.cpp)
foreach(program library_example cancelled_put)
  target_link_libraries(${program} PRIVATE prorata)
  target_include_directories(${program} PRIVATE ../include)
endforeach()
