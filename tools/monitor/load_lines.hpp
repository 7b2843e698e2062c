#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/table.hpp"
#include "tools/monitor/picture.hpp"

// The load as text, for `top`.
namespace prorata::monitor {

// The present rates and the bottleneck, in a line each. There are none for an idle cluster.
std::vector<std::string> load_summary(const LoadPicture& load);

// How the history is drawn: as bars of one character, each for an equal part of it.
struct Sparklines {
  std::size_t width = 0;
  bool has_unicode = true;
};

// A heading, and a line each for the products and the operations of the whole cluster.
std::vector<std::string> cluster_history_lines(const LoadPicture& load, Sparklines style);

// An agent's utilisation, traffic and memory: for each, the history and then the present value.
Row agent_history_cells(const Picture& picture, std::size_t agent, Sparklines style);

std::string format_utilisation(const std::optional<AgentLoad>& load);
std::string format_traffic(const std::optional<AgentLoad>& load);

}  // namespace prorata::monitor
