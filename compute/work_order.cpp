#include "compute/work_order.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <queue>

namespace prorata {
namespace {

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
      // Half the usual weight on lateness, so that in time even a parity holder that is late itself is tried.
      free_at_.push_back(progress.expected_at(holder, orders_[holder].size()) - progress.paces[holder].overdue);
    }
  }

  Orders run() && {
    std::vector<std::pair<double, std::size_t>> finishes;
    for (std::size_t stripe = 0; stripe < layout_.stripes(); ++stripe) {
      if (needed_[stripe] > 0) finishes.emplace_back(due_[last_needed(stripe)], stripe);
    }
    const double earliest_free = std::ranges::min(free_at_);
    std::erase_if(finishes, [&](const auto& finish) { return finish.first <= earliest_free; });
    std::priority_queue latest_first(std::less<>(), std::move(finishes));
    while (!latest_first.empty()) {
      const auto [finish, stripe] = latest_first.top();
      latest_first.pop();
      const Block replaced = last_needed(stripe);
      if (!add_parity(stripe, finish)) continue;
      leave_to_parity(replaced);
      latest_first.emplace(due_[last_needed(stripe)], stripe);
    }
    return std::move(orders_);
  }

 private:
  void queue_data(Block block) {
    if (progress_.arrived[block]) return;
    const std::size_t holder = layout_.holder_of[block];
    orders_[holder].push_back(block);
    due_[block] = progress_.expected_at(holder, orders_[holder].size());
  }

  // The block that would complete the stripe.
  [[nodiscard]] Block last_needed(std::size_t stripe) const {
    std::array<Block, Code::data_max + Code::parity_max> all{};
    const std::span blocks = std::span(all).first(layout_.code.slots());
    std::iota(blocks.begin(), blocks.end(), layout_.block_at(stripe, 0));
    std::ranges::sort(blocks, {}, [&](Block block) { return std::pair(due_[block], block); });
    return blocks[needed_[stripe] - 1];
  }

  // A holder keeps its first block, and one thought lost keeps all, or they could never show that they are back.
  void leave_to_parity(Block block) {
    std::vector<Block>& order = orders_[layout_.holder_of[block]];
    if (due_[block] < infinity && order.front() != block) std::erase(order, block);
  }

  bool add_parity(std::size_t stripe, double finish) {
    if (progress_.wanted == Wanted::originals && finish < infinity) return false;
    std::optional<Block> best;
    double best_due = infinity;
    for (std::size_t slot = layout_.code.k; slot < layout_.code.slots(); ++slot) {
      const Block block = layout_.block_at(stripe, slot);
      const std::size_t holder = layout_.holder_of[block];
      if (progress_.arrived[block] || due_[block] < infinity) continue;
      const double due = free_at_[holder] + progress_.paces[holder].per_block;
      if (due >= best_due || !is_clearly_sooner(due, finish)) continue;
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
};

}  // namespace

double Progress::expected_at(std::size_t holder, std::size_t blocks) const {
  const Pace& pace = paces[holder];
  if (pace.lost) return infinity;
  const double on_time = pace.since + (real(blocks) * pace.per_block);
  return pace.overdue > 0 ? std::max(on_time, elapsed) + (2 * pace.overdue) : on_time;
}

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
