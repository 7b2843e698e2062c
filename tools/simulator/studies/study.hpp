#pragma once

#include <cstddef>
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

// What is measured of an agreement, other than its seconds, which are in the Run.
struct AgreementFacts {
  std::size_t diameter = 0;
  double rounds = 0;  // `rounds` and both `_per_agent` fields are means over the repetitions
  double messages_per_agent = 0;
  double bytes_per_agent = 0;
  double error = 0;              // the largest error of a claim, divided by the largest exact claim
  std::vector<double> claims{};  // by node; `claims`, `steps` and `errors` are of the first repetition
  std::vector<Step> steps{};     // of some nodes, if there are many
  std::vector<double> errors{};  // by round, over all nodes
};

struct Finding {
  const Case* setting = nullptr;
  const Scheme* scheme = nullptr;
  std::vector<Run> runs{};  // by repetition
  std::optional<AgreementFacts> agreement{};
};

// Runs every scheme of every case, and calls `pulse` on the calling thread. Neither the findings nor an error depend on
// `threads`.
std::vector<Finding> run_study(const Scenario& scenario, std::size_t threads, const Pulse& pulse);

}  // namespace prorata::simulator
