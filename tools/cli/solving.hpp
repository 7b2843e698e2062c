#pragma once

#include <optional>

#include "prorata/analysis.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/monitor/json.hpp"

// What `pca` and `regress` share.
namespace prorata::cli {

// `measure` names what the tolerance is for. Progress goes to `interactive`, which must be set by the first iteration.
SolverOptions solver_options(const Options& options, std::optional<Interactive>& interactive, const char* measure);

// Adds the report's keys to `json` and prints it. `earlier` are the warnings of reading the files.
void print_with_report(monitor::Json json, const SolverReport& report, std::vector<std::string> earlier);

}  // namespace prorata::cli
