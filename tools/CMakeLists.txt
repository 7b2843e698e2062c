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
embed_page(monitor overlay.js charts.js load.js choices.js main.js)
embed_page(simulator report.js)

# What the monitors show, with no terminal, socket or clock.
prorata_library(picture
  SOURCES monitor/convergence.cpp monitor/headline.cpp monitor/job_history.cpp monitor/load_history.cpp
          monitor/load_lines.cpp monitor/observer.cpp monitor/picture.cpp monitor/screen.cpp monitor/short_names.cpp
          monitor/text_plot.cpp
  USES sink
  OPTIMISE 1)

prorata_library(simulator
  SOURCES simulator/engine/*.cpp simulator/studies/*.cpp
  USES agent
  PRIVATE Boost::headers Threads::Threads
  OPTIMISE 1)

# All that only the command uses. One library, because JSON is slow to compile.
prorata_library(commands
  SOURCES cli/*_command.cpp cli/*_commands.cpp cli/file_pieces.cpp cli/input_watch.cpp cli/interactive.cpp
          cli/operands.cpp cli/output.cpp cli/pca_plot.cpp cli/result_file.cpp cli/solving.cpp
          cli/key_folder.cpp cli/rolling_restart.cpp
          devices/*.cpp launch/*.cpp
          monitor/dashboard.cpp monitor/json.cpp monitor/watcher.cpp
          simulator/*.cpp
  GENERATED ${CMAKE_CURRENT_BINARY_DIR}/monitor_page.cpp ${CMAKE_CURRENT_BINARY_DIR}/simulator_page.cpp
  USES daemon formats picture simulator solvers
  PRIVATE nlohmann_json::nlohmann_json libarchive spdlog Threads::Threads
  OPTIMISE 1)
target_compile_definitions(prorata_commands PRIVATE
  PRORATA_VERSION="${PROJECT_VERSION}" PRORATA_HAS_BUNDLED_LIBRARIES=$<IF:$<BOOL:${PRORATA_PORTABLE}>,true,false>)
if(TARGET PkgConfig::ncurses)
  target_sources(prorata_commands PRIVATE monitor/top.cpp)
  target_link_libraries(prorata_commands PRIVATE PkgConfig::ncurses)
  target_compile_definitions(prorata_commands PRIVATE PRORATA_HAS_NCURSES)
endif()

add_executable(prorata_program cli/main.cpp cli/no_blas_pool.cpp)
prorata_optimise(prorata_program 1)
target_link_libraries(prorata_program PRIVATE prorata_commands CLI11::CLI11 fmt)
target_compile_definitions(prorata_program PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
file(CONFIGURE OUTPUT left_out.hpp CONTENT "#define PRORATA_LEFT_OUT \"@left_out_lines@\"\n" @ONLY)
target_include_directories(prorata_program SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The archive and `up --install` put the libraries there. Unlike a RUNPATH, an RPATH also serves their own libraries.
set_target_properties(prorata_program PROPERTIES BUILD_RPATH $ORIGIN/../lib/prorata INSTALL_RPATH $ORIGIN/../lib/prorata)
target_link_options(prorata_program PRIVATE LINKER:--disable-new-dtags)
set_target_properties(prorata_program PROPERTIES OUTPUT_NAME prorata RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(kernel_benchmark bench/kernels.cpp)
target_link_libraries(kernel_benchmark PRIVATE prorata_cpu prorata_system fmt)
