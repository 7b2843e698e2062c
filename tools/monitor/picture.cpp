#include "tools/monitor/picture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace prorata::monitor {

const char* name_of(State state) {
  return std::array{"settled", "agreeing", "silent", "down"}.at(static_cast<std::size_t>(state));
}

const char* name_of(JobState state) {
  return std::array{"running", "done", "ended"}.at(static_cast<std::size_t>(state));
}

std::string EventPicture::sentence() const {
  if (witnesses.empty()) return text;
  if (witnesses.size() == 1) return fmt::format("{}: {}", witnesses.front(), text);
  return fmt::format("{} agents: {}", witnesses.size(), text);
}

std::string Picture::headline() const {
  if (looks == 0) return "looking for the agents";
  const auto up = std::ranges::count_if(agents, [](const AgentPicture& agent) { return agent.state < State::silent; });
  if (up == 0) return fmt::format("0 of {} up; start them with 'prorata up'", agents.size());
  return fmt::format("{} of {} up, {}", up, agents.size(), settled ? "settled" : "not settled");
}

}  // namespace prorata::monitor
