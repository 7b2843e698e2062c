#pragma once

#include <optional>
#include <set>
#include <vector>

#include "compute/coding/transposed.hpp"
#include "compute/placement/pace_tracker.hpp"

namespace prorata {

// Which blocks serve in one round of a transposed product.
struct TransposedPlan {
  ByBlock<bool> planned;  // k of each stripe that has weights
  double seconds = 0;     // until the last holder is done, by the paces
};

// Plans the blocks that have the `weights` themselves, unless some are lost or damaged, or parity is clearly faster.
// The holders `avoided` serve only where no other can. `progress` needs only its paces and its damaged blocks.
// Returns nullopt if a stripe has too few blocks left.
std::optional<TransposedPlan> plan_transposed(const Layout& layout, const Weights& weights, Progress progress,
                                              const std::set<HolderId>& avoided);

// Makes much slower holders seem slower still. Their work gains little, and a plan cannot be mended cheaply if they are
// late.
void discount_stragglers(const Layout& layout, const PaceHistory& history, ByHolder<Pace>& paces);

// Cuts each holder's blocks into the groups for which it returns a partial sum. More groups show its pace sooner, and
// lose less work to a fault, but each sends a whole result.
ByHolder<std::vector<std::vector<BlockId>>> group_blocks(const Layout& layout, const BlockFormat& format,
                                                         const Weights& weights);

}  // namespace prorata
