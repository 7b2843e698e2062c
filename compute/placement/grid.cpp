#include "compute/placement/grid.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.hpp"

namespace prorata {

std::vector<Group> group_by_claims(const GridRequest& request, std::span<const double> claims) {
  constexpr double worthwhile = 0.75;
  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  const Group everyone{.members = order, .columns = request.columns};
  std::ranges::stable_sort(order, {}, [&](std::size_t agent) { return claims[agent]; });
  std::vector<double> before(order.size() + 1);  // before[i]: the sum of the i smallest claims
  for (std::size_t i = 0; i < order.size(); ++i) before[i + 1] = before[i] + claims[order[i]];
  const auto edge = [&](std::size_t count) {
    return static_cast<std::size_t>(std::round(before[count] / before.back() * real(request.columns)));
  };

  // best[i]: the least traffic for the first i agents of `order`, and where their last group then begins.
  std::vector<std::pair<double, std::size_t>> best(before.size(), {infinity, 0});
  best[0].first = 0;
  for (std::size_t end = 1; end < best.size(); ++end) {
    for (std::size_t begin = 0; begin + request.members_min <= end && edge(begin) < edge(end); ++begin) {
      const double traffic = request.a_bytes + (real(end - begin) * (before[end] - before[begin]) * request.x_bytes);
      if (best[begin].first + traffic <= best[end].first) best[end] = {best[begin].first + traffic, begin};
    }
  }
  if (best.back().first > worthwhile * (request.a_bytes + (real(order.size()) * request.x_bytes))) return {everyone};

  std::vector<Group> groups;
  for (std::size_t end = order.size(); end > 0; end = best[end].second) {
    const std::size_t begin = best[end].second;
    const std::span members = std::span(order).subspan(begin, end - begin);
    groups.push_back({.members = {members.begin(), members.end()}, .columns = edge(end) - edge(begin)});
  }
  return groups;
}

}  // namespace prorata
