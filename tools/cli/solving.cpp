#include "tools/cli/solving.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tools/cli/output.hpp"

namespace prorata::cli {

SolverOptions solver_options(const Options& options, std::optional<Interactive>& interactive, const char* measure) {
  const auto show = [&interactive, measure](const Iteration& step) {
    const std::string phase = fmt::format("iteration {}, {} {:.1e}", step.number, measure, step.error);
    if (interactive) interactive->report({.phase = phase.c_str(), .fraction = step.fraction});
  };
  return {.tolerance = options.tolerance, .iterations_max = options.iterations, .observe = show, .names_flags = true};
}

void print_with_report(monitor::Json json, const SolverReport& report, std::vector<std::string> earlier) {
  earlier.insert(earlier.end(), report.warnings.begin(), report.warnings.end());
  json.update({{"converged", report.has_converged},
               {"iterations", report.iterations},
               {"products", report.products},
               {"seconds", report.seconds},
               {"warnings", earlier}});
  print_json(json);
}

}  // namespace prorata::cli
