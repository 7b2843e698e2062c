cmake_minimum_required(VERSION 3.25)
project(prorata VERSION 0.2.0 LANGUAGES CXX)

option(PRORATA_WERROR "Treat compiler warnings as errors" OFF)
option(PRORATA_PYTHON "Build the Python package" ON)
option(PRORATA_TESTS "Build the tests" ON)
option(PRORATA_UNITY "Compile each library as one file, which takes less than half the time" ON)
set(PRORATA_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

# Each folder may use only those before it.
foreach(folder base topology consensus compute config wire sink agent tools)
  add_subdirectory(${folder})
endforeach()
if(PRORATA_PYTHON)
  add_subdirectory(python)
endif()
if(PRORATA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
