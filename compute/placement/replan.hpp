#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "compute/placement/surviving_blocks.hpp"

namespace prorata {

struct ReplanRequest {
  const SurvivingBlocks& old;                          // which has not lost too much
  std::span<const std::optional<HolderId>> successor;  // by old holder: its number among the offers
  std::size_t block_bytes = 0;
  std::size_t tolerate = 0;
  std::span<const std::size_t> blocks_max{};  // by offer: the most that it may hold afterwards; empty for no limit
};

struct Replan {
  Layout layout;
  std::size_t moved = 0;  // blocks that their new holder does not have yet
};

// Another layout of the same data blocks, in proportion to the claims, that leaves as many as it can where they are.
// What moves must fit the rooms beside all that is held now. If that takes less parity than is asked for, it has less;
// if even none is too much, there is no layout.
std::optional<Replan> replan(const ReplanRequest& request, std::span<const Offer> offers);

// How long a product takes by the data blocks alone, over the least possible. Claims are fractions of all.
double imbalance_of(const Layout& layout, std::span<const double> claims);

}  // namespace prorata
