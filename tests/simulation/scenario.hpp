#pragma once

#include <cstddef>
#include <cstdint>

namespace prorata::test {

struct Tally {
  std::size_t products = 0;
  std::size_t errors = 0;
  std::size_t liars_caught = 0;
  std::size_t rows_rebuilt = 0;
  std::uint64_t history_hash = 0;
};

// One seed picks a cluster, its sinks' work and its faults. Safety is checked throughout; then everything is
// healed, and the cluster must settle, work and end up empty. Throws if any of that fails.
//
// Even seeds keep their faults within what prorata promises to survive, and so allow no error at all.
Tally run_scenario(std::uint64_t seed, bool is_traced = false);

}  // namespace prorata::test
