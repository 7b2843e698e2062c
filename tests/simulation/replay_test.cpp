#include <doctest/doctest.h>

#include "tests/simulation/scenario.hpp"

namespace prorata::test {

TEST_CASE("a seed replays exactly") {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const std::uint64_t history = run_scenario(seed).history_hash;
    CHECK(run_scenario(seed).history_hash == history);
    CHECK(run_scenario(seed + 1).history_hash != history);
  }
}

TEST_CASE("slowdowns that overlap on one machine do not multiply into a seeming hang") {
  CHECK(run_scenario(59925).products > 0);
}

}  // namespace prorata::test
