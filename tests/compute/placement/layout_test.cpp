#include "compute/placement/layout.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "base/random.hpp"

namespace prorata {
namespace {

constexpr std::size_t plenty = std::size_t{1} << 40;

std::vector<Offer> offers_of(const std::vector<double>& claims, std::size_t room = plenty) {
  std::vector<Offer> offers;
  offers.reserve(claims.size());
  for (const double claim : claims) offers.push_back({.claim = claim, .room = room});
  return offers;
}

Layout plan(const std::vector<Offer>& offers, std::size_t tolerate, std::size_t rows = 16384) {
  return std::get<Layout>(plan_layout({.rows = rows, .row_bytes = {8}, .tolerate = tolerate}, offers));
}

std::vector<std::size_t> data_counts(const Layout& layout) {
  std::vector<std::size_t> counts(layout.holders);
  for (BlockId block = 0; block < layout.blocks(); ++block)
    counts[layout.holder_of[block]] += layout.is_parity(block) ? 0U : 1U;
  return counts;
}

// No block could move to an agent that has a place for it and would be done with it sooner.
void check_proportions(const Layout& layout, const std::vector<Offer>& offers) {
  const std::vector<std::size_t> counts = data_counts(layout);
  double latest = 0;
  double earliest_with_one_more = infinity;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    if (offers[i].claim == 0) continue;
    latest = std::max(latest, real(counts[i]) / offers[i].claim);
    if (counts[i] < std::min(layout.stripes(), offers[i].room / (8 * layout.block_rows))) {
      earliest_with_one_more = std::min(earliest_with_one_more, real(counts[i] + 1) / offers[i].claim);
    }
  }
  REQUIRE(latest <= earliest_with_one_more);
}

}  // namespace

TEST_CASE("layouts keep their invariants for 1 to 64 agents, speed ratios to 100 and any number of rows") {
  std::size_t fitting = 0;
  for (std::uint64_t seed = 0; seed < 700; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto rows = static_cast<std::size_t>(std::pow(1e5, random.uniform()));
    const std::size_t tolerate = random.below(4);
    std::vector<Offer> offers(1 + (seed % 64));
    const bool is_tight = random.chance(0.3);
    for (Offer& offer : offers) {
      offer.claim = random.chance(0.05) && &offer != offers.data() ? 0 : std::pow(100, random.uniform());
      offer.room = is_tight ? 8 * (4 + random.below((5 * rows / offers.size()) + 1)) : plenty;
    }
    const auto planned = plan_layout({.rows = rows, .row_bytes = {8}, .tolerate = tolerate}, offers);
    if (const auto* shortfall = std::get_if<Shortfall>(&planned)) {
      REQUIRE(is_tight);
      REQUIRE(shortfall->bytes > 0);
      continue;
    }
    ++fitting;
    const auto& layout = std::get<Layout>(planned);
    REQUIRE(layout.is_valid());
    REQUIRE(layout == plan(offers, tolerate, rows));
    REQUIRE(layout.code.r == std::min(tolerate, offers.size() - 1));
    REQUIRE(layout.padded_rows() - rows < layout.code.k * layout.block_rows);
    for (std::size_t i = 0; i < offers.size(); ++i)
      REQUIRE(layout.blocks_of(HolderId(i)).size() * layout.block_rows * 8 <= offers[i].room);
    check_proportions(layout, offers);
  }
  CHECK(fitting > 600);
}

TEST_CASE("a layout with two blocks of a stripe on one holder is invalid") {
  Layout layout = plan(offers_of({1, 1, 1}), 1);
  layout.holder_of[4] = layout.holder_of[3];
  CHECK_FALSE(layout.is_valid());
}

TEST_CASE("k follows the largest share") {
  CHECK(plan(offers_of({1, 1, 1, 1, 2, 2, 4, 4}), 1).code == Code{3, 1});
  CHECK(plan(offers_of({1, 1, 1, 1, 2, 2, 4, 4}), 2).code == Code{2, 2});
  CHECK(plan(offers_of({10, 1, 1}), 1).code == Code{1, 1});
  CHECK(plan(offers_of(std::vector(24, 1.0)), 1).code == Code{8, 1});
  CHECK(plan(offers_of({1}), 3).code == Code{1, 0});
}

TEST_CASE("a dominant agent with little memory fills it with data, and k follows what it can hold") {
  constexpr std::size_t rows = 64'000;
  const auto beside_a_gpu = [&](double room) {
    std::vector<Offer> offers = offers_of(std::vector(13, 1.0));
    offers.front() = {.claim = 100, .room = static_cast<std::size_t>(room * 8 * rows)};
    const Layout layout = plan(offers, 1, rows);
    check_proportions(layout, offers);
    CHECK(real(data_counts(layout).front() * layout.block_rows) / rows ==
          doctest::Approx(std::min(room, 100.0 / 112)).epsilon(0.01));
    return layout.code.k;
  };
  CHECK(beside_a_gpu(2) == 1);
  CHECK(beside_a_gpu(0.45) == 2);
  CHECK(beside_a_gpu(0.25) == 4);
  CHECK(beside_a_gpu(0) == 8);
}

TEST_CASE("k rises until the matrix fits, and then the shortfall is named") {
  const std::size_t rows = 12000;
  CHECK(plan(offers_of({10, 1, 1, 1}, 8 * rows * 35 / 100), 1, rows).code == Code{3, 1});
  const auto planned =
      plan_layout({.rows = rows, .row_bytes = {8}, .tolerate = 1}, offers_of({10, 1, 1, 1}, 8 * rows / 4));
  CHECK(real(std::get<Shortfall>(planned).bytes) == doctest::Approx(8.0 * rows / 3).epsilon(0.06));
}

TEST_CASE("k falls if that lets large rooms make up for a small one") {
  const Layout layout = plan({{1, 48'000}, {1, 48'000}, {1, 8'000}}, 0, 12'000);
  CHECK(layout.code == Code{2, 0});
  CHECK(layout.blocks_of(2).size() * layout.block_rows <= 1000);
}

TEST_CASE("a nearly full agent does not shrink everyone's blocks") {
  CHECK(plan({{1, plenty}, {1, plenty}, {1, 100}}, 1, 100'000).blocks() < 400);
}

TEST_CASE("the loss of any agent spreads over the others nearly in proportion") {
  for (const std::vector<double>& speeds :
       {std::vector<double>{1, 1, 1, 1, 2, 2, 4, 4}, std::vector(12, 1.0), std::vector(24, 1.0)}) {
    const Layout layout = plan(offers_of(speeds), 1);
    for (std::size_t lost = 0; lost < speeds.size(); ++lost) {
      std::vector<std::size_t> work = data_counts(layout);
      for (const BlockId block : layout.blocks_of(HolderId(lost))) {
        if (!layout.is_parity(block))
          ++work[layout.holder_of[layout.block_at(layout.stripe_of(block), SlotId(layout.code.k))]];
      }
      const double ideal =
          real(layout.stripes() * layout.code.k) / (std::reduce(speeds.begin(), speeds.end()) - speeds[lost]);
      for (std::size_t i = 0; i < speeds.size(); ++i) REQUIRE(real(work[i]) / speeds[i] <= 1.1 * ideal);
    }
  }
}

}  // namespace prorata
