#include "tools/monitor/headline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace prorata::monitor {
namespace {

// Such as "'A' is lost", or nothing if no matrix is in that state.
std::string matrices_that_are(const Picture& picture, MatrixState state) {
  const auto count = std::ranges::count(picture.matrices, state, &MatrixInfo::state);
  if (count == 0) return "";
  const char* word = state == MatrixState::repairing ? "being repaired" : prorata::name_of(state);
  if (count > 1) return fmt::format("{} matrices are {}", count, word);
  return fmt::format("{} is {}", quote(std::ranges::find(picture.matrices, state, &MatrixInfo::state)->name), word);
}

std::string agents_with(const Picture& picture, Trouble trouble, std::string_view what) {
  const auto has_it = [&](const AgentPicture& agent) { return agent.state == State::down && agent.trouble == trouble; };
  const auto count = static_cast<std::size_t>(std::ranges::count_if(picture.agents, has_it));
  return count == 0 ? "" : fmt::format("{} {}", what, format_count(count, "agent"));
}

}  // namespace

const char* name_of(Health health) { return std::array{"good", "warning", "bad"}.at(static_cast<std::size_t>(health)); }

Headline headline_of(const Picture& picture) {
  if (picture.looks == 0) return {Health::warning, "looking for the agents"};
  const auto up =
      std::ranges::count_if(picture.agents, [](const AgentPicture& agent) { return agent.state < State::silent; });
  const std::string counted = fmt::format("{} of {} up", up, picture.agents.size());
  const std::string standing = counted + (picture.settled ? ", settled" : ", not settled");
  const Health of_refusals = up == 0 ? Health::bad : Health::warning;
  for (const auto& [health, fault] :
       {Headline{Health::bad, matrices_that_are(picture, MatrixState::lost)},
        Headline{of_refusals, agents_with(picture, Trouble::keys, "the keys seem wrong for")},
        Headline{of_refusals, agents_with(picture, Trouble::stranger, "the version or the cluster file differs on")},
        Headline{Health::warning, matrices_that_are(picture, MatrixState::degraded)},
        Headline{Health::warning, matrices_that_are(picture, MatrixState::repairing)}}) {
    if (!fault.empty()) return {health, up == 0 ? fault : fmt::format("{}; {}", fault, standing)};
  }
  if (up == 0) return {Health::bad, counted + "; start them with 'prorata up'"};
  if (!picture.warnings.empty())
    return {Health::warning, standing + ", with " + format_count(picture.warnings.size(), "warning")};
  return {picture.settled && up == std::ssize(picture.agents) ? Health::good : Health::warning, standing};
}

}  // namespace prorata::monitor
