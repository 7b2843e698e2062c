#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/simulation/invariant_checker.hpp"
#include "tests/simulation/liar.hpp"
#include "tests/simulation/workload.hpp"

namespace prorata::test {

struct Tally {
  std::size_t products = 0;
  KindCounts products_by_kind{};
  std::size_t stored_products = 0;
  std::size_t errors = 0;
  std::size_t liars_caught = 0;
  std::size_t rows_rebuilt = 0;
  std::size_t layouts_changed = 0;
  std::size_t pieces_passed_on = 0;  // round a ring or along a relay
  std::size_t further_rounds = 0;    // of transposed products
  std::size_t chunks_continued = 0;  // in streamed uploads
  std::size_t offers_withdrawn = 0;  // by appends that lost a vote
  std::size_t appends = 0;
  std::size_t unsure_appends = 0;
  std::size_t merges = 0;
  std::size_t drains = 0;
  std::size_t drains_failed = 0;  // among stored matrices' disasters
  std::size_t drained_stopped = 0;
  LieCounts lies{};
  std::size_t lies_in_partial_sums = 0;
  std::size_t blocks_rotted = 0;  // in memory
  std::size_t files_rotted = 0;
  std::uint64_t history_hash = 0;
};

Tally tally_of(const Workload& workload, const InvariantChecker& checker, const sim::World& world);

// One seed picks a cluster, its sinks' work and its faults. Safety is checked throughout; then everything is healed,
// and the cluster must settle, work and end up empty. Throws if any of that fails. Even seeds keep their faults within
// what prorata promises to survive, and so allow no error at all. Every eighth seed runs a StorageScenario.
Tally run_scenario(std::uint64_t seed, bool is_traced = false);

}  // namespace prorata::test
