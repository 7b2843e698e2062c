prorata_library(launch
  SOURCES launch/fleet.cpp launch/here.cpp launch/remote.cpp launch/unit.cpp
  USES daemon
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

set(scripts common.js overlay.js charts.js main.js)
set(page_files embed.cmake index.html style.css ${scripts})
list(TRANSFORM page_files PREPEND monitor/page/)
add_custom_command(
  OUTPUT page.cpp
  COMMAND ${CMAKE_COMMAND} -DCHART_JS=${CHART_JS} "-DSCRIPTS=${scripts}" -DOUTPUT=page.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/monitor/page/embed.cmake
  DEPENDS ${page_files} ${CHART_JS}
  VERBATIM)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page.cpp PROPERTIES COMPILE_OPTIONS -w)

# What the monitors show, with no terminal, socket or clock.
prorata_library(picture
  SOURCES monitor/convergence.cpp monitor/job_history.cpp monitor/observer.cpp monitor/picture.cpp monitor/screen.cpp
          monitor/text_plot.cpp
  USES sink)

prorata_library(monitor
  SOURCES monitor/dashboard.cpp monitor/json.cpp monitor/top.cpp monitor/watcher.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/page.cpp
  USES picture
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::ncurses Threads::Threads)

prorata_library(cli
  SOURCES cli/agent_command.cpp cli/check_command.cpp cli/interactive.cpp cli/keygen_command.cpp
          cli/launch_commands.cpp cli/matrix_commands.cpp cli/monitor_commands.cpp cli/operands.cpp cli/output.cpp
          cli/regress_command.cpp
  USES daemon launch monitor regression
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)

add_executable(prorata_program cli/main.cpp)
target_link_libraries(prorata_program PRIVATE prorata_cli CLI11::CLI11 fmt::fmt)
target_compile_definitions(prorata_program PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
set_target_properties(prorata_program PROPERTIES OUTPUT_NAME prorata RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

prorata_library(sim SOURCES sim/world.cpp USES agent sink)
