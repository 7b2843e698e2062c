find_package(doctest REQUIRED)

prorata_library(test_matrices SOURCES support/matrices.cpp USES cpu)
prorata_library(test_main SOURCES support/main.cpp USES test_matrices PRIVATE doctest::doctest OPTIMISE 1)
prorata_library(test_support
  SOURCES fuzz/archives.cpp fuzz/matrix_files.cpp fuzz/messages.cpp fuzz/mutation.cpp fuzz/segments.cpp fuzz/targets.cpp
          simulation/invariant_checker.cpp simulation/ledger.cpp simulation/liar.cpp simulation/scenario.cpp
          simulation/storage_scenario.cpp simulation/workload.cpp
  USES formats net simulator test_matrices
  PRIVATE libarchive protobuf::libprotobuf)

# unit_tests(FOLDER LIBRARIES...) makes the program FOLDER_tests from all *_test.cpp below that folder.
add_custom_target(unit_tests)
function(unit_tests folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  list(TRANSFORM ARGN PREPEND prorata_)
  add_executable(${folder}_tests ${files})
  set_target_properties(${folder}_tests PROPERTIES UNITY_BUILD ${PRORATA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  prorata_optimise(${folder}_tests 1)
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} prorata_test_main doctest::doctest fmt)
  target_compile_definitions(${folder}_tests PRIVATE PRORATA_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  add_dependencies(unit_tests ${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()
unit_tests(base system)
unit_tests(topology topology)
unit_tests(consensus simulator)
unit_tests(compute compute)
unit_tests(config config)
unit_tests(wire test_support)
unit_tests(sink sink test_support)
unit_tests(agent daemon test_support)
unit_tests(tools picture test_support)
unit_tests(fuzz test_support)
unit_tests(simulation test_support)
if(OPENCL_HEADERS)
  unit_tests(accelerator accelerator)
  # All builds share one cache of compiled kernels, since filling it takes a minute.
  set_tests_properties(accelerator PROPERTIES ENVIRONMENT
    "POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/pocl;LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/lsan.supp")
endif()

add_executable(simulate_faults simulation/main.cpp)
target_link_libraries(simulate_faults PRIVATE prorata_test_support fmt)
add_test(NAME faults COMMAND simulate_faults 0 500)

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
add_executable(library_analysis system/library_analysis.cpp)
foreach(program library_example cancelled_put library_analysis)
  target_link_libraries(${program} PRIVATE prorata)
  target_include_directories(${program} PRIVATE ../include)
endforeach()
