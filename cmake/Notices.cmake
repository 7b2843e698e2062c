# Makes NOTICES, which goes into every package: the licences of the libraries that the package holds. Each library is
# named by one of its files, from which tools/package/notices.py finds the system's package and its licence.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

set(headers CLI/CLI.hpp boost/version.hpp fast_float/fast_float.h fmt/format.h hwy/highway.h nlohmann/json.hpp
            signature_of_eigen3_matrix_library spdlog/spdlog.h zmq.hpp)
if(PRORATA_PYTHON)
  list(APPEND headers pybind11/pybind11.h)
endif()
if(PRORATA_PORTABLE)
  list(APPEND headers yaml-cpp/yaml.h)
  # Among those is the C++ runtime, for ZeroMQ, so this covers our static copy of it too.
  set(bundled --libraries-of $<TARGET_FILE:prorata_program>)
endif()
set(compiled_in ${CHART_JS})
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER HEADER_${header} found)
  find_file(${found} ${header} PATH_SUFFIXES eigen3)
  if(${found})
    list(APPEND compiled_in ${${found}})
  endif()
endforeach()

set(script ${PROJECT_SOURCE_DIR}/tools/package/notices.py)
add_custom_command(
  OUTPUT NOTICES
  COMMAND ${Python_EXECUTABLE} ${script} --output NOTICES $<$<BOOL:${PRORATA_PORTABLE}>:--strict> ${compiled_in} ${bundled}
  DEPENDS ${script} ${PROJECT_SOURCE_DIR}/tools/package/copyright
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(notices ALL DEPENDS NOTICES)
