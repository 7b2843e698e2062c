#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "compute/placement/surviving_blocks.hpp"

namespace prorata {

struct ReplanRequest {
  const SurvivingBlocks& old;                          // old.can_lose() must not be negative
  std::span<const std::optional<HolderId>> successor;  // by old holder: its number among the offers
  RowBytes row_bytes;
  std::size_t tolerate = 0;
  std::span<const std::size_t> blocks_max{};  // by offer: the most that it may hold afterwards; empty for no limit
};

struct Replan {
  Layout layout;
  std::size_t moved = 0;  // blocks that their new holder does not have yet
  std::size_t moved_bytes = 0;
};

// A new layout of the same data blocks, in proportion to the claims, that moves as few blocks as it can. Moved blocks
// must fit the offers' rooms, on top of all that is held now. If they do not, the layout gets less parity than
// `tolerate`; if they do not fit even without parity, the result is nullopt.
std::optional<Replan> replan(const ReplanRequest& request, std::span<const Offer> offers);

// The time of a product by the data blocks alone, divided by the ideal time. `claims` sum to 1.
double imbalance_of(const Layout& layout, std::span<const double> claims);

}  // namespace prorata
