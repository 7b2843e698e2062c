#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/machine.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"
#include "tools/simulator/report.hpp"

namespace prorata::cli {

void simulate(const Options& options) {
  simulator::Scenario scenario = simulator::load_scenario(options.left);
  scenario.seed = options.seed.value_or(scenario.seed);
  for (simulator::Case& setting : scenario.cases)
    setting.repetitions = options.repetitions.value_or(setting.repetitions);
  for (const std::string& output : {options.report, options.traces}) require_other_file(output, options.left);
  std::optional<AtomicFile> report;
  std::optional<AtomicFile> traces;
  if (!options.report.empty()) report.emplace(output_path(options.report));
  if (!options.traces.empty()) traces.emplace(output_path(options.traces));
  if (report && traces && report->is_standard_output() && traces->is_standard_output())
    throw InputError("only one of --report and --traces can be standard output; name a file for the other");
  if (report) reserve_standard_output_for(*report);
  if (traces) reserve_standard_output_for(*traces);

  const std::vector<simulator::Finding> findings = [&] {
    StatusLine line;
    return run_study(scenario, usable_cores(),
                     [&](double fraction) { line.show(Activity{.phase = "simulating", .fraction = fraction}); });
  }();
  const monitor::Json summary = summarise(scenario, findings);
  if (report) {
    report->write(format_report(summary, findings));
    report->commit();
  }
  if (traces) {
    write_traces(*traces, findings);
    traces->commit();
  }
  if (options.json) {
    print_json(summary);
    return;
  }
  const std::vector<Row> rows = simulator::table_of(summary);
  std::string alignment(scenario.cases.front().label.empty() ? 1 : 2, '<');
  alignment.resize(rows.front().size(), '>');
  fmt::print("{}\n\n{}", scenario.title, format_table(alignment, rows));
  const std::vector<std::string> remarks = simulator::remarks_on(summary);
  if (!remarks.empty()) fmt::print("\n{}\n", join(remarks, "\n"));
}

}  // namespace prorata::cli
