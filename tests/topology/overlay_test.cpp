#include "topology/overlay.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "tests/support/matrices.hpp"

namespace prorata {

TEST_CASE("generated overlays have the expected links and diameters") {
  CHECK(generate_overlay(OverlayKind::exponential, 6).links[5] == std::vector<std::size_t>{0, 1, 3});
  CHECK(diameter(generate_overlay(OverlayKind::exponential, 64).links) == 6);
  CHECK(diameter(generate_overlay(OverlayKind::ring, 64).links) == 63);
  CHECK(diameter(generate_overlay(OverlayKind::complete, 64).links) == 1);
  for (const OverlayKind kind : {OverlayKind::exponential, OverlayKind::ring, OverlayKind::complete}) {
    CHECK(generate_overlay(kind, 1).links == Digraph{{}});
    CHECK(generate_overlay(kind, 2).links == Digraph{{1}, {0}});
  }
}

TEST_CASE("a gap names who cannot reach whom") {
  const Gap gap = find_gap({{1}, {2}, {1}}).value_or(Gap{9, 9});
  CHECK(gap.from == 1);
  CHECK(gap.to == 0);
  CHECK_FALSE(find_gap({{1}, {2}, {0}}));
}

TEST_CASE("routing around any absent nodes keeps an overlay strongly connected") {
  CHECK(route_around({{1}, {2}, {3}, {0}}, {true, false, false, true}) == Digraph{{1}, {0}});
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Overlay overlay = test::random_overlay(random, random.between(1, 30));
    std::vector<bool> present{true};
    while (present.size() < overlay.links.size()) present.push_back(random.chance(0.5));
    const Digraph links = links_among(overlay, present);
    REQUIRE(std::ssize(links) == std::ranges::count(present, true));
    REQUIRE_FALSE(find_gap(links));
  }
}

}  // namespace prorata
