#include "compute/work_order.hpp"

#include <algorithm>
#include <optional>
#include <queue>

namespace prorata {
namespace {

// Parity that only just beats the data is mostly computed in vain. It must lead by this part of the time
// that the job will have taken by then.
constexpr double lead_required = 0.04;

using Orders = std::vector<std::vector<Block>>;

std::size_t blocks_needed(const Layout& layout, const Progress& progress, std::size_t stripe) {
  std::size_t arrived = 0;
  for (std::size_t slot = 0; slot < layout.code.slots(); ++slot) {
    if (progress.arrived[layout.block_at(stripe, slot)]) ++arrived;
  }
  return minus_or_zero(layout.code.k, arrived);
}

// Plays the rest of the job forward at the holders' paces, giving the stripe that would finish last to the
// parity holder that would be done with it first, until that no longer helps.
class Forecast {
 public:
  Forecast(const Layout& layout, const Progress& progress)
      : layout_(layout), progress_(progress), orders_(layout.holders), due_(layout.blocks(), infinity) {
    for (std::size_t stripe = 0; stripe < layout.stripes(); ++stripe) {
      needed_.push_back(blocks_needed(layout, progress, stripe));
      for (std::size_t slot = 0; slot < layout.code.k && needed_.back() > 0; ++slot) {
        queue_data(layout.block_at(stripe, slot));
      }
    }
    for (std::size_t holder = 0; holder < layout.holders; ++holder) {
      free_at_.push_back(done_with(holder, orders_[holder].size()) + progress.paces[holder].overdue);
    }
  }

  Orders run() && {
    std::priority_queue<std::pair<double, std::size_t>> latest_first;
    for (std::size_t stripe = 0; stripe < layout_.stripes(); ++stripe) {
      if (needed_[stripe] > 0) latest_first.emplace(finish_of(stripe), stripe);
    }
    while (!latest_first.empty()) {
      const auto [finish, stripe] = latest_first.top();
      latest_first.pop();
      if (add_parity(stripe, finish)) latest_first.emplace(finish_of(stripe), stripe);
    }
    return std::move(orders_);
  }

 private:
  [[nodiscard]] double done_with(std::size_t holder, std::size_t blocks) const {
    const Pace& pace = progress_.paces[holder];
    return std::max(progress_.elapsed, pace.since + (real(blocks) * pace.per_block));
  }

  void queue_data(Block block) {
    if (progress_.arrived[block]) return;
    const std::size_t holder = layout_.holder_of[block];
    orders_[holder].push_back(block);
    // Lateness counts double here, so that in time even a parity holder that is late itself is tried.
    const Pace& pace = progress_.paces[holder];
    if (!pace.lost) due_[block] = done_with(holder, orders_[holder].size()) + (2 * pace.overdue);
  }

  [[nodiscard]] double finish_of(std::size_t stripe) {
    const auto first = due_.begin() + layout_.block_at(stripe, 0);
    sorted_.assign(first, first + static_cast<std::ptrdiff_t>(layout_.code.slots()));
    std::ranges::sort(sorted_);
    return sorted_[needed_[stripe] - 1];
  }

  bool add_parity(std::size_t stripe, double finish) {
    if (progress_.wanted == Wanted::originals && finish < infinity) return false;
    std::optional<Block> best;
    double best_due = finish / (1 + lead_required);
    for (std::size_t slot = layout_.code.k; slot < layout_.code.slots(); ++slot) {
      const Block block = layout_.block_at(stripe, slot);
      const std::size_t holder = layout_.holder_of[block];
      if (progress_.arrived[block] || due_[block] < infinity || progress_.paces[holder].lost) continue;
      const double due = free_at_[holder] + progress_.paces[holder].per_block;
      if (due >= best_due) continue;
      best = block;
      best_due = due;
    }
    if (!best) return false;
    const std::size_t holder = layout_.holder_of[*best];
    orders_[holder].push_back(*best);
    due_[*best] = free_at_[holder] = best_due;
    return true;
  }

  const Layout& layout_;
  const Progress& progress_;
  Orders orders_;
  std::vector<double> due_;          // by block; infinite if it is in already or not coming
  std::vector<std::size_t> needed_;  // by stripe
  std::vector<double> free_at_;      // by holder
  std::vector<double> sorted_;
};

}  // namespace

Orders work_orders(const Layout& layout, const Progress& progress) {
  if (progress.wanted != Wanted::all) return Forecast(layout, progress).run();
  Orders orders(layout.holders);
  for (Block block = 0; block < layout.blocks(); ++block) {
    if (!progress.arrived[block]) orders[layout.holder_of[block]].push_back(block);
  }
  return orders;
}

bool can_complete(const Layout& layout, const Progress& progress) {
  for (std::size_t stripe = 0; stripe < layout.stripes(); ++stripe) {
    std::size_t possible = 0;
    for (std::size_t slot = 0; slot < layout.code.slots(); ++slot) {
      const Block block = layout.block_at(stripe, slot);
      if (progress.arrived[block] || !progress.paces[layout.holder_of[block]].lost) ++possible;
    }
    if (possible < layout.code.k) return false;
  }
  return true;
}

}  // namespace prorata
