#include <doctest/doctest.h>

#include "tests/fuzz/targets.hpp"

namespace prorata::fuzz {

TEST_CASE("every fuzz target accepts its seeds, and survives them cut short or changed") {
  for (const auto& entry : targets()) {
    const Target& target = entry.second;
    CAPTURE(entry.first);
    for (const std::string& seed : target.seeds()) {
      CHECK(target.run(seed));
      Random random(1);
      for (int trial = 0; target.mutate != nullptr && trial < 50; ++trial)
        CHECK_NOTHROW(target.run(target.mutate(seed, random)));
      for (std::size_t size = 0; size < seed.size(); size += 1 + (seed.size() / 50))
        CHECK_NOTHROW(target.run(seed.substr(0, size)));
    }
  }
}

}  // namespace prorata::fuzz
