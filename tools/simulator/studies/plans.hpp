#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tools/simulator/studies/trial.hpp"

// The baselines that fix every node's work when a job arrives.
namespace prorata::simulator {

// A node delivers its tasks in order, each whole or not at all. The job is complete when every group has its rows.
struct Plan {
  struct Task {
    double rows = 0;
    std::size_t group = 0;
    bool is_coded = false;
  };

  std::vector<std::vector<Task>> tasks;  // by node
  std::vector<double> needed;            // by group

  [[nodiscard]] double rows_of(std::size_t node) const;
  [[nodiscard]] bool suffices(std::size_t group, double rows) const { return rows >= needed[group] * (1 - 1e-9); }
  [[nodiscard]] std::size_t survives() const;
};

// For the schemes that do not look at queues. As in Fan et al., chance decides which nodes have the coded tasks.
Plan plan_for(const Scheme& scheme, std::span<const Durations> nodes, double rows, Random& random);

// Each node gets its load of an MDS code, of which any `rows` suffice.
Plan plan_of_loads(std::span<const double> loads, double rows);

}  // namespace prorata::simulator
