#include "compute/placement/replan.hpp"

#include <algorithm>
#include <numeric>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "base/random.hpp"

namespace prorata {
namespace {

constexpr HolderId vacant(UINT32_MAX);

// Starts from where the blocks are, and hands over those that are lost or beyond their holder's quota.
class Reassignment {
 public:
  Reassignment(const ReplanRequest& request, std::span<const Offer> offers, Code code)
      : request_(request), offers_(offers), layout_(request.old.layout) {
    layout_.code = code;
    layout_.holders = offers.size();
    layout_.holder_of.assign(divide_up(layout_.data_count(), code.k) * code.slots(), vacant);
    // Stripes are visited in a random order, so that the blocks which a holder gives up are spread over all of them.
    stripes_.resize(layout_.stripes());
    std::iota(stripes_.begin(), stripes_.end(), StripeId());
    Random random(0);
    for (std::size_t left = stripes_.size(); left > 1; --left)
      std::swap(stripes_[left - 1], stripes_[random.below(left)]);
  }

  std::optional<Replan> run() {
    const std::size_t data_bytes = bytes_of(0);
    const std::size_t parity_bytes = layout_.bytes_of_block(request_.row_bytes.of_parity(layout_.code));
    std::vector<std::size_t> capacities = rooms();
    for (BlockId block = 0; block < layout_.blocks(); ++block) {
      if (const HolderId keeper = keeper_of(block); keeper != vacant) capacities[keeper] += bytes_of(block);
    }
    std::vector<std::size_t> most(capacities.size());
    for (std::size_t i = 0; i < most.size(); ++i) most[i] = std::min(capacities[i] / data_bytes, layout_.stripes());
    for (std::size_t i = 0; i < request_.blocks_max.size(); ++i) most[i] = std::min(most[i], request_.blocks_max[i]);
    if (layout_.blocks() > limits::blocks || std::reduce(most.begin(), most.end()) < layout_.blocks())
      return std::nullopt;

    seat({.first = 0, .count = layout_.code.k}, most);
    for (HolderId holder = 0; holder < most.size(); ++holder)
      most[holder] = std::min(most[holder] - quotas_[holder],
                              (capacities[holder] - (quotas_[holder] * data_bytes)) / parity_bytes);
    if (std::reduce(most.begin(), most.end()) < layout_.stripes() * layout_.code.r) return std::nullopt;
    seat({.first = layout_.code.k, .count = layout_.code.r}, most);

    Replan plan{.layout = layout_, .moved = 0};
    std::vector<std::size_t> left = rooms();
    for (BlockId block = 0; block < layout_.blocks(); ++block) {
      const HolderId holder = layout_.holder_of[block];
      if (holder != vacant && holder == keeper_of(block)) continue;
      if (holder == vacant || left[holder] < bytes_of(block)) return std::nullopt;
      left[holder] -= bytes_of(block);
      plan.moved_bytes += bytes_of(block);
      ++plan.moved;
    }
    return plan;
  }

 private:
  using Slots = RowRange;  // a range of slots in every stripe: the data, or the parity

  [[nodiscard]] std::vector<std::size_t> rooms() const {
    std::vector<std::size_t> bytes(offers_.size());
    std::ranges::transform(offers_, bytes.begin(),
                           [](const Offer& offer) { return std::min(offer.room, SIZE_MAX / 2); });
    return bytes;
  }

  [[nodiscard]] std::size_t bytes_of(BlockId block) const {
    return layout_.bytes_of_block(layout_.is_parity(block) ? request_.row_bytes.of_parity(layout_.code)
                                                           : request_.row_bytes.data);
  }

  // The new holder that already has this block's contents, or `vacant`.
  [[nodiscard]] HolderId keeper_of(BlockId block) const {
    const std::optional<BlockId> twin = request_.old.twin_of(layout_, block);
    const auto keeper = twin ? request_.successor[request_.old.layout.holder_of[*twin]] : std::nullopt;
    return keeper.value_or(vacant);
  }

  [[nodiscard]] bool is_in(StripeId stripe, HolderId holder) const {
    return std::ranges::count(std::span(layout_.holder_of).subspan(layout_.block_at(stripe, 0), layout_.code.slots()),
                              holder) > 0;
  }

  [[nodiscard]] bool is_spare(BlockId block) const {
    const HolderId holder = layout_.holder_of[block];
    return holder == vacant || counts_[holder] > quotas_[holder];
  }

  void give(BlockId block, HolderId holder) {
    if (layout_.holder_of[block] != vacant) --counts_[layout_.holder_of[block]];
    layout_.holder_of[block] = holder;
    ++counts_[holder];
  }

  void seat(Slots slots, std::span<const std::size_t> most) {
    quotas_ = apportion(layout_.stripes() * slots.count, offers_, most);
    counts_.assign(offers_.size(), 0);
    blocks_.clear();
    for (SlotId slot(slots.first); slot < slots.first + slots.count; ++slot) {
      for (const StripeId stripe : stripes_) blocks_.push_back(layout_.block_at(stripe, slot));
    }
    for (const BlockId block : blocks_) {
      const HolderId keeper = keeper_of(block);
      if (keeper != vacant && !is_in(layout_.stripe_of(block), keeper)) give(block, keeper);
    }
    std::ranges::stable_partition(blocks_, [&](BlockId block) { return layout_.holder_of[block] == vacant; });
    for (const bool spares_parity : {true, false}) {
      for (const BlockId block : blocks_) {
        const std::optional<HolderId> taker = is_spare(block) ? neediest(block, spares_parity) : std::nullopt;
        if (taker) give(block, *taker);
      }
    }
    for (const BlockId block : blocks_) {
      if (is_spare(block) && !pass_through_a_third(block) && layout_.holder_of[block] == vacant)
        seat_beyond_quota(block, most);
    }
  }

  // The eligible holder furthest below its quota. `spares_parity` skips holders that keep parity in the stripe.
  [[nodiscard]] std::optional<HolderId> neediest(BlockId block, bool spares_parity) const {
    const StripeId stripe = layout_.stripe_of(block);
    std::vector<HolderId> spared;
    for (SlotId slot(layout_.code.k); spares_parity && slot < layout_.code.slots(); ++slot)
      spared.push_back(keeper_of(layout_.block_at(stripe, slot)));
    const auto need = [&](HolderId holder) { return minus_or_zero(quotas_[holder], counts_[holder]); };
    std::optional<HolderId> best;
    for (HolderId holder = 0; holder < offers_.size(); ++holder) {
      if (need(holder) > (best ? need(*best) : 0) && !is_in(stripe, holder) && std::ranges::count(spared, holder) == 0)
        best = holder;
    }
    return best;
  }

  // If all holders below quota are in `block`'s stripe, a third holder takes `block` and gives them one of its own. For
  // data this always works: a needy holder is missing from some stripe, and that has a holder which this one lacks.
  bool pass_through_a_third(BlockId block) {
    // NOLINTNEXTLINE(readability-use-anyofallof): the loop acts on what it finds
    for (const BlockId other : blocks_) {
      const HolderId third = layout_.holder_of[other];
      if (third == vacant || is_in(layout_.stripe_of(block), third)) continue;
      const std::optional<HolderId> taker = neediest(other, false);
      if (!taker) continue;
      give(other, *taker);
      give(block, third);
      return true;
    }
    return false;
  }

  // The last resort: the placement of the data can make the parity quotas impossible to meet.
  void seat_beyond_quota(BlockId block, std::span<const std::size_t> most) {
    const auto fitness = [&](HolderId holder) { return offers_[holder].claim / real(counts_[holder] + 1); };
    std::optional<HolderId> best;
    for (HolderId holder = 0; holder < offers_.size(); ++holder) {
      if (counts_[holder] >= most[holder] || is_in(layout_.stripe_of(block), holder)) continue;
      if (!best || fitness(holder) > fitness(*best)) best = holder;
    }
    if (best) give(block, *best);
  }

  const ReplanRequest& request_;
  std::span<const Offer> offers_;
  Layout layout_;
  std::vector<StripeId> stripes_;
  std::vector<BlockId> blocks_;  // of the slots that seat() is filling, as are quotas_ and counts_
  std::vector<std::size_t> quotas_;
  std::vector<std::size_t> counts_;
};

// A new k regroups every stripe, so the old k is tried first while it is nearly as good as the best.
std::vector<std::size_t> widths_for(const ReplanRequest& request, std::span<const Offer> offers, std::size_t r) {
  constexpr double overload_max = 1.15;
  const Layout& old = request.old.layout;
  if (old.is_sparse()) return {1};
  const std::size_t block_bytes = old.bytes_of_block(request.row_bytes.data);
  std::vector<Offer> with_old_blocks(offers.begin(), offers.end());
  for (const HolderId holder : old.holder_of) {
    if (const std::optional<HolderId> successor = request.successor[holder]) {
      std::size_t& room = with_old_blocks[*successor].room;
      room += std::min(block_bytes, SIZE_MAX - room);
    }
  }
  const LargestShares largest = largest_shares(with_old_blocks, old.data_count() * block_bytes);
  const double overload =
      std::max(real(old.code.k + r) * largest.with_room_to_spare, real(old.code.k) * largest.filling_its_room);
  std::vector<std::size_t> widths =
      widths_to_try(largest, r, std::min({Code::data_max, offers.size() - r, old.data_count()}));
  const auto kept = std::ranges::find(widths, old.code.k);
  if (kept != widths.end() && *kept + 1 >= widths.front() && overload <= overload_max)
    std::rotate(widths.begin(), kept, kept + 1);
  return widths;
}

}  // namespace

std::optional<Replan> replan(const ReplanRequest& request, std::span<const Offer> offers) {
  invariant(request.old.can_lose() >= 0 && !offers.empty());
  for (std::size_t r = std::min(request.tolerate, offers.size() - 1) + 1; r-- > 0;) {
    for (const std::size_t k : widths_for(request, offers, r)) {
      Code code{.k = k, .r = r, .is_integer = request.old.layout.code.is_integer};
      if (request.row_bytes.favours_copies(code, request.old.layout.data_count())) code.k = 1;
      if (std::optional<Replan> plan = Reassignment(request, offers, code).run()) return plan;
    }
  }
  return std::nullopt;
}

double imbalance_of(const Layout& layout, std::span<const double> claims) {
  std::vector<double> blocks(layout.holders);
  for (std::size_t index = 0; index < layout.data_count(); ++index)
    ++blocks[layout.holder_of[layout.data_block(index)]];
  double latest = 0;
  for (HolderId holder = 0; holder < layout.holders; ++holder) {
    if (blocks[holder] > 0) latest = std::max(latest, blocks[holder] / claims[holder]);
  }
  return latest / real(layout.data_count());
}

}  // namespace prorata
