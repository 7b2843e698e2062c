#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "tools/simulator/summary.hpp"

namespace prorata::simulator {

// A self-contained HTML page with the table and plots.
std::string format_report(const monitor::Json& summary, std::span<const Finding> findings);

// CSV with a row for each job, and for each traced step of an agreement.
void write_traces(AtomicFile& file, std::span<const Finding> findings);

std::string_view page();  // cmake/EmbedPage.cmake defines it from the files in tools/simulator/page

}  // namespace prorata::simulator
