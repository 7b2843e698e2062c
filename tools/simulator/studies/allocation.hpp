#pragma once

#include <functional>
#include <span>
#include <vector>

#include "consensus/water_filling.hpp"
#include "tools/simulator/studies/durations.hpp"

// Zhang et al.'s loads for nodes that return all of their rows or none. Times are seconds from now.
namespace prorata::simulator {

// Computes each stake's claim, by formula or by consensus.
using Divide = std::function<std::vector<double>(std::span<const Stake>)>;

// Their Theorem 1, given when each node can start. It is the split that prorata's agents agree on, with the rate
// u / (1 + u phi); so a node that could start only after the job has ended gets nothing.
std::vector<double> theorem_1_loads(std::span<const Durations> nodes, std::span<const double> starts, double rows,
                                    const Divide& divide);

struct Queued {
  double needed = 0;          // rows still needed to complete the job
  std::vector<double> loads;  // by node; 0 once it has delivered
  std::vector<double> left;   // by node: the rows of its load still to compute
};

// The recursion of their Algorithm 1: when each node can start, if every job is cancelled as soon as it is complete.
std::vector<double> starts_with_cancellation(std::span<const Durations> nodes, std::span<const Queued> queue);

}  // namespace prorata::simulator
