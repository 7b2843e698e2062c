prorata_library(cli
  SOURCES cli/agent_command.cpp cli/check_command.cpp cli/interactive.cpp cli/matrix_commands.cpp cli/output.cpp
          cli/status_command.cpp cli/table.cpp
  USES agent formats sink
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)

add_executable(prorata_program cli/main.cpp)
target_link_libraries(prorata_program PRIVATE prorata_cli CLI11::CLI11 fmt::fmt)
target_compile_definitions(prorata_program PRIVATE PRORATA_VERSION="${PROJECT_VERSION}")
set_target_properties(prorata_program PROPERTIES OUTPUT_NAME prorata RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

prorata_library(sim SOURCES sim/world.cpp USES agent sink)
