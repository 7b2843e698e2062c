#include "tools/simulator/studies/plans.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace prorata::simulator {
namespace {

using Kind = Scheme::Kind;

std::vector<double> shares_of(std::span<const Durations> nodes) {
  std::vector<double> shares(nodes.size());
  std::ranges::transform(nodes, shares.begin(), [](const Durations& node) { return 1 / node.mean(); });
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

std::vector<std::size_t> shuffled(std::size_t count, Random& random) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t left = count; left > 1; --left) std::swap(order[left - 1], order[random.below(left)]);
  return order;
}

// Fan et al.'s Algorithm 2: each node begins where the one before it is expected to end. After symbol remapping, the
// subtasks that a node is expected to reach are the uncoded ones.
void plan_spinner(const Scheme& scheme, std::span<const Durations> nodes, std::span<const std::size_t> roles,
                  double rows, Plan& plan) {
  const std::size_t groups = scheme.subtasks;
  plan.needed.assign(groups, rows / real(groups));
  const std::vector<double> shares = shares_of(nodes);
  double before = 0;
  std::size_t start = 0;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    before += shares[node];
    const auto end = static_cast<std::size_t>(std::round(before * real(scheme.k * groups)));
    for (std::size_t place = start; place < start + groups; ++place) {
      plan.tasks[node].push_back({.rows = rows / real(scheme.k * groups),
                                  .group = place % groups,
                                  .is_coded = scheme.kind == Kind::spinner ? roles[node] >= scheme.k : place >= end});
    }
    start = end;
  }
}

// Ballard et al.'s grid: its last column has each row's checksum, and its last row is needed for no single loss.
void plan_grid(double rows, Plan& plan) {
  const auto side = static_cast<std::size_t>(std::sqrt(real(plan.tasks.size())));
  plan.needed.assign(side - 1, rows / real(side - 1));
  plan.needed.push_back(0);
  for (std::size_t node = 0; node < plan.tasks.size(); ++node)
    plan.tasks[node] = {
        {.rows = rows / real((side - 1) * (side - 1)), .group = node / side, .is_coded = node % side == side - 1}};
}

}  // namespace

double Plan::rows_of(std::size_t node) const {
  double rows = 0;
  for (const Task& task : tasks[node]) rows += task.rows;
  return rows;
}

std::size_t Plan::survives() const {
  std::vector<std::vector<double>> held(needed.size());  // by group, for each node that has any
  for (const std::vector<Task>& of_node : tasks) {
    for (std::size_t task = 0; task < of_node.size(); ++task) {
      std::vector<double>& of_group = held[of_node[task].group];
      if (task == 0 || of_node[task].group != of_node[task - 1].group) of_group.push_back(0);
      of_group.back() += of_node[task].rows;
    }
  }
  std::size_t least = tasks.size();
  for (std::size_t group = 0; group < needed.size(); ++group) {
    std::ranges::sort(held[group]);
    std::size_t kept = 0;
    for (double rows = 0; kept < held[group].size() && !suffices(group, rows);) rows += held[group][kept++];
    if (kept > 0) least = std::min(least, held[group].size() - kept);
  }
  return least;
}

Plan plan_for(const Scheme& scheme, std::span<const Durations> nodes, double rows, Random& random) {
  Plan plan{.tasks = std::vector<std::vector<Plan::Task>>(nodes.size()), .needed = {}};
  const std::vector<std::size_t> roles = shuffled(nodes.size(), random);
  if (scheme.kind == Kind::spinner || scheme.kind == Kind::spinner_remapped) {
    plan_spinner(scheme, nodes, roles, rows, plan);
  } else if (scheme.kind == Kind::checksum_grid) {
    plan_grid(rows, plan);
  } else if (scheme.kind == Kind::mds || scheme.kind == Kind::global) {
    plan.needed = {rows};
    for (std::size_t node = 0; node < nodes.size(); ++node)
      plan.tasks[node].assign(scheme.subtasks,
                              {.rows = rows / real(scheme.k * scheme.subtasks), .is_coded = roles[node] >= scheme.k});
  } else if (scheme.kind == Kind::replication) {
    plan.needed.assign(scheme.k, rows / real(scheme.k));
    for (std::size_t node = 0; node < nodes.size(); ++node)
      plan.tasks[node] = {{.rows = plan.needed.front(), .group = roles[node] % scheme.k}};
  } else {
    plan.needed =
        scheme.kind == Kind::proportional ? shares_of(nodes) : std::vector(nodes.size(), 1 / real(nodes.size()));
    for (std::size_t node = 0; node < nodes.size(); ++node)
      plan.tasks[node] = {{.rows = plan.needed[node] *= rows, .group = node}};
  }
  return plan;
}

Plan plan_of_loads(std::span<const double> loads, double rows) {
  Plan plan{.tasks = {}, .needed = {rows}};
  for (const double load : loads) plan.tasks.emplace_back(load > 0 ? 1 : 0, Plan::Task{.rows = load, .is_coded = true});
  return plan;
}

}  // namespace prorata::simulator
