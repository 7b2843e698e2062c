#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace prorata {

struct GridRequest {
  double a_bytes = 0;
  double x_bytes = 0;
  std::size_t columns = 0;  // of X
  std::size_t members_min = 1;
};

// Agents that multiply all of A, coded among them, by one panel of X's columns.
struct Group {
  std::vector<std::size_t> members;
  std::size_t columns = 0;
};

// Splits the agents into the groups that make the least traffic, with columns in proportion to `claims`, which sum to
// 1. A group receives A once and its panel once for each member, so agents with similar claims belong together. Returns
// a single group unless splitting saves a quarter of the traffic.
std::vector<Group> group_by_claims(const GridRequest& request, std::span<const double> claims);

}  // namespace prorata
