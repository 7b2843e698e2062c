#include "compute/placement/dealing.hpp"

#include <algorithm>
#include <numeric>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "base/random.hpp"

namespace prorata {
namespace {

class Dealer {
 public:
  Dealer(const Code& code, std::span<const std::size_t> data, std::span<const std::size_t> parity)
      : code_(code),
        stripes_(std::reduce(data.begin(), data.end()) / code.k),
        covered_(data.size(), std::vector<double>(data.size())) {
    for (std::size_t i = 0; i < data.size(); ++i) {
      hands_.push_back({.data = data[i], .parity = parity[i], .data_left = data[i], .parity_left = parity[i]});
    }
  }

  ByBlock<HolderId> deal() {
    ByBlock<HolderId> holder_of;
    for (; stripe_ < stripes_; ++stripe_) {
      std::vector<HolderId> partners = choose_partners();
      move_parity_last(partners);
      for (SlotId slot = 0; slot < partners.size(); ++slot) {
        Hand& hand = hands_[partners[slot]];
        --(slot < code_.k ? hand.data_left : hand.parity_left);
        holder_of.push_back(partners[slot]);
      }
      for (SlotId slot(code_.k); slot < partners.size(); ++slot) {
        for (std::size_t data = 0; data < code_.k; ++data) ++covered_[partners[data]][partners[slot]];
      }
    }
    return holder_of;
  }

 private:
  struct Hand {
    std::size_t data = 0;
    std::size_t parity = 0;
    std::size_t data_left = 0;
    std::size_t parity_left = 0;
  };

  // How many blocks a holder would be behind an even spread if it got no block of this stripe.
  [[nodiscard]] double lag(std::size_t total, std::size_t left) const {
    return real(left) - (real(total) * real(stripes_ - stripe_ - 1) / real(stripes_));
  }

  // Picks the k + r holders that lag most, with some randomness so that partners change. The sets that can fill a
  // stripe are the bases of a matroid, so a greedy pick that starts with the holders who need every remaining stripe
  // finds one, and leaves a remainder that can be dealt too.
  std::vector<HolderId> choose_partners() {
    std::vector<std::pair<double, HolderId>> by_urgency;
    for (HolderId holder = 0; holder < hands_.size(); ++holder) {
      const Hand& hand = hands_[holder];
      const std::size_t left = hand.data_left + hand.parity_left;
      if (left == 0) continue;
      const bool needs_every_stripe = left == stripes_ - stripe_;
      by_urgency.emplace_back(needs_every_stripe ? infinity : lag(hand.data + hand.parity, left) + random_.uniform(),
                              holder);
    }
    std::ranges::sort(by_urgency, std::greater<>());
    std::vector<HolderId> partners;
    std::size_t data_only = 0;
    std::size_t parity_only = 0;
    for (const auto& [urgency, holder] : by_urgency) {
      if (partners.size() == code_.slots()) break;
      if (hands_[holder].parity_left == 0 && ++data_only > code_.k) continue;
      if (hands_[holder].data_left == 0 && ++parity_only > code_.r) continue;
      partners.push_back(holder);
    }
    invariant(partners.size() == code_.slots());
    return partners;
  }

  void move_parity_last(std::vector<HolderId>& partners) const {
    std::vector<std::pair<double, HolderId>> by_fitness;
    by_fitness.reserve(partners.size());
    for (const HolderId holder : partners) by_fitness.emplace_back(fitness_for_parity(holder, partners), holder);
    std::ranges::sort(by_fitness);
    std::ranges::transform(by_fitness, partners.begin(), [](const auto& ranked) { return ranked.second; });
  }

  // High for a holder that is behind with its parity, and has covered less than its part of these partners.
  [[nodiscard]] double fitness_for_parity(HolderId holder, std::span<const HolderId> partners) const {
    const Hand& hand = hands_[holder];
    if (hand.parity_left == 0) return -infinity;
    if (hand.data_left == 0) return infinity;
    double fitness = lag(hand.parity, hand.parity_left);
    for (const HolderId partner : partners) {
      if (partner == holder) continue;
      const Hand& other = hands_[partner];
      const double part = real(code_.r * hand.parity) / real((code_.r * stripes_) - other.parity);
      fitness += ((part * real(other.data - other.data_left + 1)) - covered_[partner][holder]) / real(code_.k);
    }
    return fitness;
  }

  Code code_;
  std::size_t stripes_;
  std::size_t stripe_ = 0;
  ByHolder<Hand> hands_;
  std::vector<std::vector<double>> covered_;  // [i][j]: stripes with i's data and j's parity
  Random random_{0};
};

}  // namespace

ByBlock<HolderId> deal(const Code& code, std::span<const std::size_t> data, std::span<const std::size_t> parity) {
  return Dealer(code, data, parity).deal();
}

}  // namespace prorata
