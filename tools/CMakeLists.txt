prorata_library(launch
  SOURCES launch/*.cpp
  USES daemon
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads
  OPTIMISE 1)

# embed_page(NAME SCRIPTS...) makes NAME_page.cpp from NAME/page.
function(embed_page name)
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
  set(html ${here}/${name}/page/index.html)
  set(style ${here}/monitor/page/style.css)
  list(TRANSFORM ARGN PREPEND ${here}/${name}/page/ OUTPUT_VARIABLE scripts)
  list(PREPEND scripts ${here}/monitor/page/common.js)
  add_custom_command(
    OUTPUT ${name}_page.cpp
    COMMAND ${CMAKE_COMMAND} -DHTML=${html} -DSTYLE=${style} "-DSCRIPTS=${scripts}" -DCHART_JS=${CHART_JS}
            -DNAMESPACE=${name} -DOUTPUT=${name}_page.cpp -P ${embed}
    DEPENDS ${embed} ${html} ${style} ${scripts} ${CHART_JS}
    VERBATIM)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}_page.cpp PROPERTIES COMPILE_OPTIONS -w)
endfunction()
embed_page(monitor overlay.js charts.js main.js)
embed_page(simulator report.js)

# What the monitors show, with no terminal, socket or clock.
prorata_library(picture
  SOURCES monitor/convergence.cpp monitor/job_history.cpp monitor/observer.cpp monitor/picture.cpp monitor/screen.cpp
          monitor/text_plot.cpp
  USES sink
  OPTIMISE 1)

prorata_library(monitor
  SOURCES monitor/dashboard.cpp monitor/json.cpp monitor/top.cpp monitor/watcher.cpp
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/monitor_page.cpp
  USES picture
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::ncurses Threads::Threads
  OPTIMISE 1)

prorata_library(sim SOURCES simulator/engine/*.cpp USES agent)

prorata_library(simulator
  SOURCES simulator/studies/*.cpp
  USES sim
  PRIVATE Boost::headers Threads::Threads)

prorata_library(report
  SOURCES simulator/*.cpp
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/simulator_page.cpp
  USES formats monitor simulator
  PRIVATE nlohmann_json::nlohmann_json
  OPTIMISE 1)

prorata_library(cli
  SOURCES cli/*_command.cpp cli/*_commands.cpp cli/input_watch.cpp cli/interactive.cpp cli/operands.cpp cli/output.cpp
          cli/result_file.cpp
  USES daemon launch report solvers
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog
  OPTIMISE 1)

add_executable(prorata_program cli/main.cpp cli/no_blas_pool.cpp)
prorata_optimise(prorata_program 1)
target_link_libraries(prorata_program PRIVATE prorata_cli CLI11::CLI11 fmt::fmt)
target_compile_definitions(prorata_program PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
set_target_properties(prorata_program PROPERTIES OUTPUT_NAME prorata RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
