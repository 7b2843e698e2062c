#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tools/simulator/studies/trial.hpp"

namespace prorata::simulator {

// An agent's claim as it stood after one of its rounds.
struct Step {
  std::size_t node = 0;
  double seconds = 0;
  std::size_t round = 0;
  double claim = 0;
};

// Of an agreement, where a Run has the seconds that it took.
struct AgreementFacts {
  std::size_t diameter = 0;
  double rounds = 0;  // these three are means over the repetitions
  double messages_per_agent = 0;
  double bytes_per_agent = 0;
  double error = 0;              // the largest difference from an exact claim, over the largest of those
  std::vector<double> claims{};  // by node, in the first repetition, as is the rest
  std::vector<Step> steps{};     // of some nodes, if there are many
  std::vector<double> errors{};  // by round, over all nodes
};

struct Finding {
  const Case* setting = nullptr;
  const Scheme* scheme = nullptr;
  std::vector<Run> runs{};  // by repetition
  std::optional<AgreementFacts> agreement{};
};

// Runs every scheme of every case on `threads` threads, whose number changes nothing in the findings. Meanwhile it
// calls `pulse` on this thread.
std::vector<Finding> run_study(const Scenario& scenario, std::size_t threads, const Pulse& pulse);

}  // namespace prorata::simulator
