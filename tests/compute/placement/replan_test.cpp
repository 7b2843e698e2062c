#include "compute/placement/replan.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "base/random.hpp"

namespace prorata {
namespace {

constexpr std::size_t ample_room = std::size_t{1} << 40;

std::vector<Offer> normalised_offers(const std::vector<double>& claims, std::size_t room = ample_room) {
  const double total = std::reduce(claims.begin(), claims.end());
  std::vector<Offer> offers(claims.size());
  for (std::size_t i = 0; i < offers.size(); ++i) offers[i] = {.claim = claims[i] / total, .room = room};
  return offers;
}

SurvivingBlocks laid_out(const std::vector<double>& claims, std::size_t tolerate, std::size_t rows = 7680) {
  const Layout layout =
      std::get<Layout>(plan_layout({.rows = rows, .row_bytes = {8}, .tolerate = tolerate}, normalised_offers(claims)));
  return {.layout = layout, .held = std::vector<bool>(layout.blocks(), true)};
}

// The first `lost` holders are gone, and the rest come first among the offers. A row takes one byte.
std::optional<Replan> without(SurvivingBlocks old, std::size_t lost, std::span<const Offer> offers,
                              std::size_t tolerate) {
  std::vector<std::optional<HolderId>> successor(old.layout.holders);
  for (HolderId holder = 0; holder < successor.size(); ++holder) {
    if (holder < lost) old.lose(holder);
    if (holder >= lost) successor[holder] = HolderId(holder - lost);
  }
  return replan({.old = old, .successor = successor, .row_bytes = {1}, .tolerate = tolerate}, offers);
}

Replan planned(const std::optional<Replan>& plan) {
  REQUIRE(plan);
  return plan.value_or(Replan{});
}

double imbalance(const Layout& layout, std::span<const Offer> offers) {
  std::vector<double> claims(offers.size());
  std::ranges::transform(offers, claims.begin(), &Offer::claim);
  return imbalance_of(layout, claims);
}

}  // namespace

TEST_CASE("the same shares move nothing") {
  const std::vector<double> claims{1, 1, 1, 1, 2, 2, 4, 4};
  const SurvivingBlocks old = laid_out(claims, 1);
  CHECK(planned(without(old, 0, normalised_offers(claims), 1)).layout == old.layout);
}

TEST_CASE("when two holders swap speeds, little more moves than the difference") {
  const SurvivingBlocks old = laid_out({1, 1, 1, 1, 2, 2, 4, 4}, 1);
  const std::vector<Offer> offers = normalised_offers({4, 1, 1, 1, 2, 2, 4, 1});
  const Replan plan = planned(without(old, 0, offers, 1));
  CHECK(imbalance(plan.layout, offers) == doctest::Approx(1));
  CHECK(real(plan.moved) <= 1.15 * 3 / 16 * real(old.layout.blocks()));
}

TEST_CASE("the loss of one holder among many moves little more than its blocks") {
  const SurvivingBlocks old = laid_out(std::vector<double>(16, 1), 1);
  const Replan plan = planned(without(old, 1, normalised_offers(std::vector<double>(15, 1)), 1));
  CHECK(plan.layout.code == old.layout.code);
  CHECK(real(plan.moved) <= 1.2 * real(old.layout.blocks_of(0).size()));
}

TEST_CASE("short of room a new layout has less parity, or there is none") {
  const SurvivingBlocks old = laid_out({1, 1, 1, 1, 1}, 1);
  const std::size_t block = old.layout.block_rows;
  CHECK(planned(without(old, 1, normalised_offers({1, 1, 1, 1}), 1)).layout.code == Code{3, 1});
  CHECK(planned(without(old, 1, normalised_offers({1, 1, 1, 1}, 14 * block), 1)).layout.code == Code{4, 0});
  CHECK_FALSE(without(old, 1, normalised_offers({1, 1, 1, 1}, 5 * block), 1));
}

TEST_CASE("a dominant newcomer with little memory fills it, and stripes stay as wide as that allows") {
  const SurvivingBlocks old = laid_out(std::vector<double>(12, 1), 1);
  std::vector<double> claims(12, 1);
  claims.push_back(100);
  std::vector<Offer> offers = normalised_offers(claims);
  offers.back().room = old.layout.rows / 4;
  const Layout layout = planned(without(old, 0, offers, 1)).layout;
  CHECK(layout.code == Code{4, 1});
  CHECK(real(layout.blocks_of(12).size()) == doctest::Approx(real(layout.data_count()) / 4).epsilon(0.01));

  offers.back().room = 0;
  const SurvivingBlocks settled{.layout = layout, .held = std::vector<bool>(layout.blocks(), true)};
  CHECK(planned(without(settled, 0, offers, 1)).moved == 0);
}

TEST_CASE("any new layout is valid, has all the parity that it can, and is as even as a fresh one") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto any_claims = [&](std::size_t count) {
      std::vector<double> claims(count);
      for (double& claim : claims) claim = std::exp(random.uniform(0, 2));
      return claims;
    };
    const std::size_t holders = random.between(2, 12);
    const std::size_t tolerate = random.between(1, 3);
    const SurvivingBlocks old =
        laid_out(any_claims(holders), tolerate, random.chance(0.5) ? 5000 : random.between(1, 40));
    const std::size_t lost = random.between(0, old.layout.code.r);
    const std::vector<Offer> offers = normalised_offers(any_claims(holders - lost + random.below(3)));
    const Layout layout = planned(without(old, lost, offers, tolerate)).layout;
    REQUIRE(layout.is_valid());
    CHECK(layout.code.r == std::min(tolerate, offers.size() - 1));
    if (layout.rows == 5000) CHECK(imbalance(layout, offers) < 1.1);
  }
}

}  // namespace prorata
