#pragma once

#include <algorithm>
#include <cstddef>

#include "base/numbers.hpp"
#include "compute/coding/code.hpp"

namespace prorata {

// Multiplying this many entries by a vector takes a core about 0.1 ms, which is also what a holder's messages cost.
inline constexpr double entries_per_holder = 1 << 17;

// How finely a piece of work is worth dividing. Every holder costs messages and every block bookkeeping, so a small
// matrix gets few of both, however large the cluster is.
struct Granularity {
  double holders_paid = infinity;  // for how many holders' messages the work pays

  // `entries_min` is entries_per_holder, or 0 where messages cost nothing, as in a simulation.
  static Granularity of(double entries, double entries_min) {
    return {entries_min > 0 ? entries / entries_min : infinity};
  }

  // Never fewer than the widest stripe has, since narrower stripes would need more parity.
  [[nodiscard]] std::size_t holders(std::size_t agents, std::size_t tolerate) const {
    return std::min(
        agents, std::max(Code::data_max + tolerate, static_cast<std::size_t>(std::min(holders_paid, real(agents)))));
  }

  // The fewest still follow the shares to a few percent. The most let a straggler's work be handed over in small steps.
  [[nodiscard]] std::size_t data_blocks(std::size_t holders) const {
    constexpr double blocks_per_holder_paid = 8;
    const double least = std::max(32.0, 4 * real(holders));
    const double most = 48 * real(holders);
    return static_cast<std::size_t>(std::min(std::max(blocks_per_holder_paid * holders_paid, least), most));
  }
};

}  // namespace prorata
