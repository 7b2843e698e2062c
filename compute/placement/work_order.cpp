#include "compute/placement/work_order.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <queue>

namespace prorata {
namespace {

using Orders = ByHolder<std::vector<BlockId>>;

bool is_open(const Progress& progress, BlockId block) {
  return !progress.arrived[block] && !progress.damaged.contains(block);
}

std::size_t blocks_needed(const Layout& layout, const Progress& progress, StripeId stripe) {
  std::size_t arrived = 0;
  for (SlotId slot = 0; slot < layout.code.slots(); ++slot) {
    if (progress.arrived[layout.block_at(stripe, slot)]) ++arrived;
  }
  return minus_or_zero(layout.code.k, arrived);
}

bool is_due(const Layout& layout, const Progress& progress, BlockId block) {
  return !layout.is_parity(block) && is_open(progress, block) &&
         blocks_needed(layout, progress, layout.stripe_of(block)) > 0;
}

// Plays the rest of the job forward at the holders' paces. Whoever would finish last hands a data block to
// whichever holder of a matching parity block would be done with it first, until that no longer helps.
class Forecast {
 public:
  Forecast(const Layout& layout, const Progress& progress)
      : layout_(layout), progress_(progress), queues_(layout.holders), is_planned_(layout.blocks()) {
    for (StripeId stripe = 0; stripe < layout.stripes(); ++stripe) queue_data(stripe);
    run();
  }

  void run() {
    std::priority_queue<std::pair<double, HolderId>> latest_first;
    for (HolderId holder = 0; holder < queues_.size(); ++holder) latest_first.emplace(finish_of(holder), holder);
    while (!latest_first.empty()) {
      const auto [finish, holder] = latest_first.top();
      latest_first.pop();
      if (finish != finish_of(holder) || (progress_.wanted == Wanted::originals && finish < infinity)) continue;
      if (const std::optional<HolderId> helper = hand_over(holder, finish)) {
        for (const HolderId changed : {holder, *helper}) latest_first.emplace(finish_of(changed), changed);
      }
    }
  }

  [[nodiscard]] const ByBlock<bool>& planned() const { return is_planned_; }

  [[nodiscard]] Orders orders() const {
    Orders orders;
    for (HolderId holder = 0; holder < queues_.size(); ++holder) orders.push_back(order_of(holder));
    return orders;
  }

 private:
  struct Substitute {
    BlockId data;
    BlockId parity;
  };

  struct Queue {
    std::vector<BlockId> data;  // in incomplete stripes, planned or not
    std::vector<BlockId> parity;
    std::size_t planned = 0;
    std::map<HolderId, std::vector<Substitute>> substitutes;  // by who holds the parity; the tail comes last
  };

  [[nodiscard]] double finish_of(HolderId holder, std::size_t more = 0) const {
    return progress_.expected_at(holder, queues_[holder].planned + more);
  }

  // Plans as many of the stripe's data blocks as it needs, on the holders who would be first.
  void queue_data(StripeId stripe) {
    const std::size_t needed = blocks_needed(layout_, progress_, stripe);
    if (needed == 0) return;
    missing_.clear();
    for (BlockId block = layout_.block_at(stripe, 0); block < layout_.block_at(stripe, SlotId(layout_.code.k));
         ++block) {
      if (!is_open(progress_, block)) continue;
      missing_.push_back(block);
      queues_[layout_.holder_of[block]].data.push_back(block);
    }
    if (missing_.size() > needed) {
      std::ranges::sort(missing_, {},
                        [&](BlockId block) { return std::pair(finish_of(layout_.holder_of[block], 1), block); });
    }
    for (const BlockId block : std::span(missing_).first(std::min(needed, missing_.size()))) plan(block);
    for (std::size_t planned = missing_.size(); planned < needed; ++planned) queue_parity(stripe);
  }

  // In place of a damaged data block, plans the parity block whose holder would be first.
  void queue_parity(StripeId stripe) {
    std::optional<BlockId> best;
    for (BlockId block = layout_.block_at(stripe, SlotId(layout_.code.k));
         block < layout_.block_at(StripeId(stripe + 1), 0); ++block) {
      if (!is_open(progress_, block) || is_planned_[block]) continue;
      if (!best || finish_of(layout_.holder_of[block], 1) < finish_of(layout_.holder_of[*best], 1)) best = block;
    }
    if (!best) return;
    plan(*best);
    queues_[layout_.holder_of[*best]].parity.push_back(*best);
  }

  void plan(BlockId block) {
    is_planned_[block] = true;
    ++queues_[layout_.holder_of[block]].planned;
  }

  void find_substitutes(Queue& queue) const {
    for (const BlockId data : queue.data) {
      for (SlotId slot(layout_.code.k); slot < layout_.code.slots(); ++slot) {
        const BlockId parity = layout_.block_at(layout_.stripe_of(data), slot);
        if (is_open(progress_, parity)) queue.substitutes[layout_.holder_of[parity]].push_back({data, parity});
      }
    }
  }

  // Replaces one of `holder`'s data blocks by parity on a helper that would clearly beat `finish`; returns the helper.
  std::optional<HolderId> hand_over(HolderId holder, double finish) {
    // Lateness counts half as much against a helper, so that in time even a helper that is late itself is tried.
    const auto done_at = [&](HolderId helper) { return finish_of(helper, 1) - progress_.paces[helper].overdue; };
    const auto could_help = [&](HolderId helper) {
      return helper != holder && is_clearly_sooner(done_at(helper), finish);
    };
    Queue& queue = queues_[holder];
    if (queue.substitutes.empty()) {
      bool could_any = false;
      for (HolderId helper = 0; helper < queues_.size() && !could_any; ++helper) could_any = could_help(helper);
      if (could_any) find_substitutes(queue);
    }
    std::optional<HolderId> best;
    for (auto& [helper, left] : queue.substitutes) {
      while (!left.empty() && (!is_planned_[left.back().data] || is_planned_[left.back().parity])) left.pop_back();
      if (!left.empty() && could_help(helper) && (!best || done_at(helper) < done_at(*best))) best = helper;
    }
    if (!best) return std::nullopt;
    const Substitute substitute = queue.substitutes[*best].back();
    is_planned_[substitute.data] = false;
    --queue.planned;
    plan(substitute.parity);
    queues_[*best].parity.push_back(substitute.parity);
    return best;
  }

  // Every holder keeps at least one block, and a lost holder keeps all, or it could never show that it is back.
  [[nodiscard]] std::vector<BlockId> order_of(HolderId holder) const {
    const Queue& queue = queues_[holder];
    std::vector<BlockId> order = queue.data;
    if (!progress_.paces[holder].lost) std::erase_if(order, [&](BlockId block) { return !is_planned_[block]; });
    order.insert(order.end(), queue.parity.begin(), queue.parity.end());
    if (order.empty() && !queue.data.empty()) order.push_back(queue.data.front());
    return order;
  }

  const Layout& layout_;
  const Progress& progress_;
  ByHolder<Queue> queues_;
  ByBlock<bool> is_planned_;
  std::vector<BlockId> missing_;
};

}  // namespace

double Progress::expected_at(HolderId holder, std::size_t blocks) const {
  const Pace& pace = paces[holder];
  if (pace.lost) return infinity;
  const double on_time = pace.since + (real(blocks) * pace.per_block);
  return pace.overdue > 0 ? std::max(on_time, elapsed) + (2 * pace.overdue) : on_time;
}

Orders work_orders(const Layout& layout, const Progress& progress) {
  if (progress.wanted != Wanted::all) return Forecast(layout, progress).orders();
  Orders orders(layout.holders);
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    if (is_open(progress, block)) orders[layout.holder_of[block]].push_back(block);
  }
  return orders;
}

std::vector<BlockId> punctual_order(const Layout& layout, const Progress& progress, HolderId holder) {
  std::vector<BlockId> order;
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    if (layout.holder_of[block] == holder && is_due(layout, progress, block)) order.push_back(block);
  }
  return order;
}

bool is_worth_planning(const Layout& layout, const Progress& progress) {
  if (progress.wanted == Wanted::all || !progress.damaged.empty()) return true;
  ByHolder<std::size_t> left(layout.holders);
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    if (is_due(layout, progress, block)) ++left[layout.holder_of[block]];
    if (layout.is_parity(block) && progress.arrived[block]) return true;
  }
  double first_free = infinity;
  double last_done = 0;
  for (HolderId holder = 0; holder < left.size(); ++holder) {
    first_free = std::min(first_free, progress.expected_at(holder, left[holder]));
    if (left[holder] > 0) last_done = std::max(last_done, progress.expected_at(holder, left[holder]));
  }
  return last_done > first_free + handover_seconds;
}

ByBlock<bool> planned_blocks(const Layout& layout, const Progress& progress) {
  return Forecast(layout, progress).planned();
}

bool can_complete(const Layout& layout, const Progress& progress) {
  for (StripeId stripe = 0; stripe < layout.stripes(); ++stripe) {
    std::size_t possible = 0;
    for (SlotId slot = 0; slot < layout.code.slots(); ++slot) {
      const BlockId block = layout.block_at(stripe, slot);
      const bool may_come = is_open(progress, block) && !progress.paces[layout.holder_of[block]].lost;
      if (progress.arrived[block] || may_come) ++possible;
    }
    if (possible < layout.code.k) return false;
  }
  return true;
}

}  // namespace prorata
