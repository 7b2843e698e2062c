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

LargestShares largest_shares(std::span<const Offer> offers, std::size_t data_bytes) {
  std::vector<Offer> claimants;
  std::ranges::copy_if(offers, std::back_inserter(claimants), [](const Offer& offer) { return offer.claim > 0; });
  std::ranges::stable_sort(claimants, {}, [](const Offer& offer) { return real(offer.room) / offer.claim; });
  double claims_left = 0;
  for (const Offer& offer : claimants) claims_left += offer.claim;
  double data_left = 1;
  LargestShares largest;
  for (const Offer& offer : claimants) {
    const double wanted = data_left * offer.claim / std::max(claims_left, offer.claim);
    const double share = std::min(wanted, real(offer.room) / real(data_bytes));
    double& most = share < wanted ? largest.filling_its_room : largest.with_room_to_spare;
    most = std::max(most, share);
    data_left -= share;
    claims_left -= offer.claim;
  }
  return largest;
}

std::vector<std::size_t> widths_to_try(LargestShares largest, std::size_t r, std::size_t k_max) {
  const auto slots_for = [](double share) { return share > 0 ? 1 / share : infinity; };
  const double widest = std::min(std::floor(slots_for(largest.with_room_to_spare) + 0.25) - real(r),
                                 std::floor(slots_for(largest.filling_its_room)));
  const double best = std::clamp(widest, 1.0, real(k_max));
  std::vector<std::size_t> widths(k_max);
  std::iota(widths.begin(), widths.end(), 1);
  const auto first = widths.begin() + static_cast<std::ptrdiff_t>(best - 1);
  std::reverse(widths.begin(), first);
  std::ranges::rotate(widths, first);
  return widths;
}

}  // namespace prorata
