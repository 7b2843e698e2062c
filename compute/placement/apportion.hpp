#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace prorata {

struct Offer {
  double claim = 0;      // in any unit; some are positive
  std::size_t room = 0;  // bytes free for blocks
};

// Gives each next block to the agent that would finish it first (D'Hondt's method), which minimises the latest finish.
// Agent i gets at most most[i]. Blocks that the claimants cannot take go evenly to the agents that claim nothing.
std::vector<std::size_t> apportion(std::size_t blocks, std::span<const Offer> offers,
                                   std::span<const std::size_t> most);

// The largest part of a matrix's data that one agent gets. What does not fit an agent's room goes to the others.
struct LargestShares {
  double with_room_to_spare = 0;  // of the agents that can hold parity too
  double filling_its_room = 0;    // such as a GPU's, with a high claim and little memory
};
LargestShares largest_shares(std::span<const Offer> offers, std::size_t data_bytes);

// Every k up to `k_max`, best first: the widest at which every agent, with one block a stripe, gets about its
// share; then wider ones, which need less parity; then narrower ones, which let a large room make up for a small one.
std::vector<std::size_t> widths_to_try(LargestShares largest, std::size_t r, std::size_t k_max);

}  // namespace prorata
