#pragma once

#include <cstddef>
#include <span>
#include <vector>

// From claims to whole numbers of blocks, and to the width of a stripe.
namespace prorata {

struct Offer {
  double claim = 0;      // in any unit; some are positive
  std::size_t room = 0;  // bytes free for blocks
};

// Gives each next block to whoever would finish it first (D'Hondt's method), which minimises the latest
// finish. What the claimants cannot take goes evenly to those who claim nothing. Nobody gets more than `most`.
std::vector<std::size_t> apportion(std::size_t blocks, std::span<const Offer> offers,
                                   std::span<const std::size_t> most);

double largest_share(std::span<const Offer> offers);

// Every k up to `k_max`, the best first. That is the widest at which the largest claimant, with one block a stripe,
// still gets about its share. Then come wider ones, which need less parity, and then narrower ones, which let a large
// room make up for a small one.
std::vector<std::size_t> widths_to_try(std::span<const Offer> offers, std::size_t r, std::size_t k_max);

}  // namespace prorata
