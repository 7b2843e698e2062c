#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "tools/simulator/summary.hpp"

namespace prorata::simulator {

// One page with the table and plots, which needs nothing else.
std::string format_report(const monitor::Json& summary, std::span<const Finding> findings);

// CSV with a row for each job, and for each traced step of an agreement.
void write_traces(AtomicFile& file, std::span<const Finding> findings);

std::string_view page();  // which cmake/EmbedPage.cmake makes from the files in page/

}  // namespace prorata::simulator
