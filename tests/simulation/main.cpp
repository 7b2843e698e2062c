// usage: simulate_faults FIRST_SEED COUNT [--trace]

#include <fmt/core.h>

#include <cstdio>
#include <span>
#include <string>

#include "compute/kernel.hpp"
#include "tests/simulation/scenario.hpp"

namespace {

int run(std::span<char*> words) {
  const std::uint64_t first = std::stoull(words[1]);
  const std::uint64_t count = std::stoull(words[2]);
  prorata::use_single_threaded_blas();
  prorata::test::Tally total;
  std::uint64_t failed = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    try {
      const prorata::test::Tally tally = prorata::test::run_scenario(seed, words.size() > 3);
      total.products += tally.products;
      total.stored_products += tally.stored_products;
      total.pieces_passed_on += tally.pieces_passed_on;
      total.errors += tally.errors;
      total.liars_caught += tally.liars_caught;
      total.rows_rebuilt += tally.rows_rebuilt;
      total.layouts_changed += tally.layouts_changed;
    } catch (const std::exception& error) {
      ++failed;
      fmt::print("seed {0}: {1}\n  replay: {2} {0} 1 --trace\n", seed, error.what(), words[0]);
      static_cast<void>(std::fflush(stdout));
    }
  }
  fmt::print(
      "{} seeds, {} failed: {} products and {} stored products right, {} rows rebuilt, {} layouts changed, {} pieces "
      "passed on, {} liars named, {} operations ended in an error\n",
      count, failed, total.products, total.stored_products, total.rows_rebuilt, total.layouts_changed,
      total.pieces_passed_on, total.liars_caught, total.errors);
  return failed == 0 ? 0 : 1;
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
