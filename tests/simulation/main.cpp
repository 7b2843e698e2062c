#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compute/kernels/device.hpp"
#include "tests/simulation/scenario.hpp"

namespace {

using prorata::test::Tally;

// A run of this many seeds must raise every count above 0, or the seeds no longer test that event.
constexpr std::uint64_t seeds_to_meet_all = 300;

using Counts = std::vector<std::pair<std::string, std::size_t>>;

Counts products_in(Tally tally) {
  Counts counts{{"products right", tally.products}};
  for (const char* kind : {"float64", "float32", "float16", "int8", "uint8", "sparse"}) {
    counts.emplace_back(fmt::format("  with {} blocks", kind), tally.products_by_kind[{kind, false}]);
    counts.emplace_back(fmt::format("  with {} blocks, transposed", kind), tally.products_by_kind[{kind, true}]);
  }
  return counts;
}

Counts events_in(const Tally& tally) {
  return {{"further rounds of transposed products", tally.further_rounds},
          {"chunks continued", tally.chunks_continued},
          {"appends acknowledged", tally.appends},
          {"offers of appends withdrawn", tally.offers_withdrawn},
          {"audits after a merge", tally.merges},
          {"drains finished", tally.drains},
          {"drains cut short by a disaster", tally.drains_failed},
          {"drained agents stopped", tally.drained_stopped},
          {"stored products right", tally.stored_products},
          {"rows rebuilt", tally.rows_rebuilt},
          {"layouts changed", tally.layouts_changed},
          {"pieces passed on", tally.pieces_passed_on},
          {"wrong entries", tally.lies[0]},
          {"blocks of zeros", tally.lies[1]},
          {"stale blocks", tally.lies[2]},
          {"swapped blocks", tally.lies[3]},
          {"lies in partial sums", tally.lies_in_partial_sums},
          {"liars named", tally.liars_caught},
          {"blocks rotted in memory", tally.blocks_rotted},
          {"files rotted", tally.files_rotted},
          {"operations ended in an error", tally.errors + tally.unsure_appends}};
}

Counts counts_of(const Tally& tally) {
  Counts counts = products_in(tally);
  std::ranges::move(events_in(tally), std::back_inserter(counts));
  return counts;
}

int run(std::span<char*> words) {
  const std::uint64_t first = std::stoull(words[1]);
  const std::uint64_t count = std::stoull(words[2]);
  prorata::use_single_threaded_blas();
  auto totals = counts_of({});
  std::uint64_t failed = 0;
  std::uint64_t history = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    try {
      const Tally tally = prorata::test::run_scenario(seed, words.size() > 3);
      for (std::size_t i = 0; const auto& [what, number] : counts_of(tally)) totals[i++].second += number;
      history = prorata::Random(history ^ tally.history_hash).next();
    } catch (const std::exception& error) {
      ++failed;
      fmt::print("seed {0}: {1}\n  replay: {2} {0} 1 --trace\n", seed, error.what(), words[0]);
      static_cast<void>(std::fflush(stdout));
    }
  }
  fmt::print("{} seeds, {} failed; history hash {:016x}\n", count, failed, history);
  bool has_met_all = true;
  for (const auto& [what, number] : totals) {
    const bool is_missing = number == 0 && count >= seeds_to_meet_all;
    fmt::print("{:>10} {}{}\n", number, what, is_missing ? ", so these seeds do not test that" : "");
    has_met_all = has_met_all && !is_missing;
  }
  return failed == 0 && has_met_all ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc >= 3) return run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
  }
  static_cast<void>(std::fputs("\nusage: simulate_faults FIRST_SEED COUNT [--trace]\n", stderr));
  return 2;
}
