#include "tools/monitor/load_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"

namespace prorata::monitor {
namespace {

constexpr std::array block_bars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr std::array plain_bars{" ", "_", ".", "-", "~", "=", "+", "*", "#"};

std::string format_rate(double rate) {
  return rate >= 100 ? fmt::format("{:.0f}", rate) : fmt::format("{:.3g}", std::round(rate * 1e3) / 1e3);
}

double highest_in(const LoadPicture& load, const auto& value_of) {
  double highest = 0;
  for (const Load& step : load.history) highest = std::max(highest, value_of(step));
  return highest;
}

// A bar shows the highest of its steps, so that no burst goes unseen. A short history starts further right.
std::string sparkline(const LoadPicture& load, const auto& value_of, double top, Sparklines style) {
  const std::size_t steps = std::max(load.history.size(), style.width);
  std::vector<double> highest(style.width);
  for (std::size_t step = steps - load.history.size(); const Load& own : load.history) {
    double& bar = highest.at(step++ * style.width / steps);
    bar = std::max(bar, value_of(own));
  }
  const auto& bars = style.has_unicode ? block_bars : plain_bars;
  std::string text;
  for (const double value : highest)
    text += bars.at(
        top > 0 ? static_cast<std::size_t>(std::ceil((std::min(value / top, 1.0) * real(bars.size() - 1)) - 1e-3)) : 0);
  return text;
}

auto of_agent(std::size_t agent, double AgentLoad::* member) {
  return [=](const Load& step) { return step.agents.at(agent).value_or(AgentLoad()).*member; };
}

}  // namespace

std::vector<std::string> load_summary(const LoadPicture& load) {
  if (load.bottleneck.empty()) return {};
  return {
      fmt::format("{} products/s, {} GFLOP/s", format_rate(load.now.products_per_second), format_rate(load.now.gflops)),
      "held back by " + load.bottleneck};
}

std::vector<std::string> cluster_history_lines(const LoadPicture& load, Sparklines style) {
  const double seconds = load.history.empty() ? 0 : load.now.time - load.history.front().time;
  std::vector<std::string> lines{fmt::format("the last {:.0f} min", std::max(1.0, std::ceil(seconds / 60)))};
  for (const auto& [label, member] :
       {std::pair("products/s", &Load::products_per_second), std::pair("GFLOP/s", &Load::gflops)}) {
    const auto value_of = [own = member](const Load& step) { return step.*own; };
    const double top = highest_in(load, value_of);
    lines.push_back(fmt::format("{:<10} {} up to {}", label, sparkline(load, value_of, top, style), format_rate(top)));
  }
  return lines;
}

Row agent_history_cells(const Picture& picture, std::size_t agent, Sparklines style) {
  const LoadPicture& load = picture.load;
  const AgentStatus& status = picture.agents[agent].status;
  const auto traffic = of_agent(agent, &AgentLoad::bytes_per_second);
  return {sparkline(load, of_agent(agent, &AgentLoad::utilisation), 1, style),
          format_utilisation(load.now.agents.at(agent)),
          sparkline(load, traffic, highest_in(load, traffic), style),
          format_traffic(load.now.agents.at(agent)),
          sparkline(load, of_agent(agent, &AgentLoad::memory), real(status.memory_budget), style),
          format_bytes(status.memory_used)};
}

std::string format_utilisation(const std::optional<AgentLoad>& load) {
  return load ? fmt::format("{:.0f}%", 100 * load->utilisation) : "-";
}

std::string format_traffic(const std::optional<AgentLoad>& load) {
  return load ? format_bytes(static_cast<std::size_t>(load->bytes_per_second)) + "/s" : "-";
}

}  // namespace prorata::monitor
