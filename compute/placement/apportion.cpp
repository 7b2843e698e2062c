#include "compute/placement/apportion.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "base/invariant.hpp"
#include "base/numbers.hpp"

namespace prorata {

std::vector<std::size_t> apportion(std::size_t blocks, std::span<const Offer> offers,
                                   std::span<const std::size_t> most) {
  const double token_claim = 1e-12 * std::ranges::max(offers, {}, &Offer::claim).claim;
  std::vector<std::size_t> counts(offers.size());
  using Turn = std::pair<double, std::size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  const auto queue_up = [&](std::size_t agent) {
    if (counts[agent] == most[agent]) return;
    turns.emplace(real(counts[agent] + 1) / std::max(offers[agent].claim, token_claim), agent);
  };
  for (std::size_t agent = 0; agent < offers.size(); ++agent) queue_up(agent);
  for (; blocks > 0; --blocks) {
    invariant(!turns.empty());
    const std::size_t agent = turns.top().second;
    turns.pop();
    ++counts[agent];
    queue_up(agent);
  }
  return counts;
}

double largest_share(std::span<const Offer> offers) {
  double total = 0;
  for (const Offer& offer : offers) total += offer.claim;
  return std::ranges::max(offers, {}, &Offer::claim).claim / total;
}

std::vector<std::size_t> widths_to_try(std::span<const Offer> offers, std::size_t r, std::size_t k_max) {
  const double best = std::clamp(std::floor((1 / largest_share(offers)) + 0.25) - real(r), 1.0, real(k_max));
  std::vector<std::size_t> widths(k_max);
  std::iota(widths.begin(), widths.end(), 1);
  const auto first = widths.begin() + static_cast<std::ptrdiff_t>(best - 1);
  std::reverse(widths.begin(), first);
  std::ranges::rotate(widths, first);
  return widths;
}

}  // namespace prorata
