#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/table.hpp"
#include "tools/monitor/json.hpp"
#include "tools/simulator/studies/study.hpp"

namespace prorata::simulator {

// The sorted seconds of the completed jobs; with `interval`, only of the phases with that mean arrival interval.
std::vector<double> sorted_delays(const Finding& finding, std::optional<double> interval = {});

// One result for each finding, and a further one for each of its arrival rates if there are several.
monitor::Json summarise(const Scenario& scenario, std::span<const Finding> findings);

// The summary as a table: a heading, then a row for each result.
std::vector<Row> table_of(const monitor::Json& summary);
monitor::Json column_meanings();  // by heading
std::vector<std::string> remarks_on(const monitor::Json& summary);

}  // namespace prorata::simulator
