#pragma once

#include <functional>
#include <span>
#include <vector>

#include "consensus/water_filling.hpp"
#include "tools/simulator/studies/durations.hpp"

// Zhang et al.'s loads for nodes that return all of their rows or none. Times are seconds from now.
namespace prorata::simulator {

// Finds each stake's claim, in any way.
using Divide = std::function<std::vector<double>(std::span<const Stake>)>;

// Their Theorem 1, given when each node can start. It is the split that prorata's agents agree on, with the rate
// u / (1 + u phi); so a node that could start only after the job has ended gets nothing.
std::vector<double> theorem_1_loads(std::span<const Durations> nodes, std::span<const double> starts, double rows,
                                    const Divide& divide);

// A job that is not complete.
struct Queued {
  double needed = 0;          // further rows
  std::vector<double> loads;  // by node; 0 once it has delivered
  std::vector<double> left;   // of those, still to compute
};

// The recursion of their Algorithm 1: when each node can start, if every job is cancelled as soon as it is complete.
std::vector<double> starts_with_cancellation(std::span<const Durations> nodes, std::span<const Queued> queue);

}  // namespace prorata::simulator
