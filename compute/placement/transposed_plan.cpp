#include "compute/placement/transposed_plan.hpp"

#include <algorithm>

namespace prorata {
namespace {

// Moving weights to parity costs the sink work and the result accuracy, so noise in the paces must not cause it.
constexpr double gain_min = 1.1;
constexpr double straggler_factor = 2;
constexpr double avoided_slowdown = 1e6;
constexpr std::size_t groups_max = 4;
constexpr std::size_t group_rows_min = 4096;  // or as many entries for each column, to outweigh the partial sum

TransposedPlan plan_by(const Layout& layout, const Progress& progress) {
  TransposedPlan plan{.planned = planned_blocks(layout, progress)};
  ByHolder<std::size_t> counts(layout.holders);
  for (BlockId block = 0; block < layout.blocks(); ++block)
    counts[layout.holder_of[block]] += plan.planned[block] ? 1U : 0U;
  for (HolderId holder = 0; holder < layout.holders; ++holder) {
    if (counts[holder] > 0) plan.seconds = std::max(plan.seconds, progress.expected_at(holder, counts[holder]));
  }
  return plan;
}

}  // namespace

std::optional<TransposedPlan> plan_transposed(const Layout& layout, const Weights& weights, Progress progress,
                                              const std::set<HolderId>& avoided) {
  progress.arrived.assign(layout.blocks(), true);
  for (const auto& [block, own] : weights)
    std::fill_n(progress.arrived.begin() + layout.block_at(layout.stripe_of(block), 0), layout.code.slots(), false);
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    if (progress.paces[layout.holder_of[block]].lost) progress.damaged.insert(block);
  }
  if (!can_complete(layout, progress)) return std::nullopt;
  progress.elapsed = 0;
  for (HolderId holder = 0; holder < layout.holders; ++holder) {
    Pace& pace = progress.paces[holder];
    pace = {.per_block = std::max(pace.per_block, 1e-9) * (avoided.contains(holder) ? avoided_slowdown : 1),
            .lost = pace.lost};
  }
  progress.wanted = Wanted::originals;
  TransposedPlan plain = plan_by(layout, progress);
  progress.wanted = Wanted::soonest;
  TransposedPlan fastest = plan_by(layout, progress);
  return gain_min * fastest.seconds < plain.seconds ? std::move(fastest) : std::move(plain);
}

void discount_stragglers(const Layout& layout, const PaceHistory& history, ByHolder<Pace>& paces) {
  // An estimate leans towards the usual pace, and most of all for a holder that has had few blocks.
  for (HolderId holder = 0; holder < history.size(); ++holder) {
    const PaceRecord& record = history[holder];
    if (record.blocks >= 0.5)
      paces[holder].per_block = std::max(paces[holder].per_block, record.seconds / record.blocks);
  }
  std::vector<double> seconds(layout.holders);
  for (std::size_t index = 0; index < layout.data_count(); ++index) {
    const HolderId holder = layout.holder_of[layout.data_block(index)];
    seconds[holder] += paces[holder].per_block;
  }
  std::vector<double> sorted = seconds;
  std::ranges::sort(sorted);
  for (HolderId holder = 0; holder < layout.holders; ++holder) {
    if (seconds[holder] > straggler_factor * sorted[sorted.size() / 2]) paces[holder].per_block *= straggler_factor;
  }
}

ByHolder<std::vector<std::vector<BlockId>>> group_blocks(const Layout& layout, const BlockFormat& format,
                                                         const Weights& weights) {
  ByHolder<std::vector<BlockId>> held(layout.holders);
  for (const auto& [block, own] : weights) held[layout.holder_of[block]].push_back(block);
  ByHolder<std::vector<std::vector<BlockId>>> groups;
  for (std::vector<BlockId>& blocks : held) {
    std::ranges::stable_partition(blocks, [&](BlockId block) { return !layout.is_parity(block); });
    const std::size_t count =
        std::clamp<std::size_t>(blocks.size() * format.entries() / format.columns / group_rows_min, 1, groups_max);
    std::vector<std::vector<BlockId>>& own = groups.emplace_back();
    for (const RowRange some : split({0, blocks.size()}, divide_up(blocks.size(), count))) {
      const std::span group = std::span(blocks).subspan(some.first, some.count);
      own.emplace_back(group.begin(), group.end());
    }
  }
  return groups;
}

}  // namespace prorata
