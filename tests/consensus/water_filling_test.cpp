#include "consensus/water_filling.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/matrices.hpp"

namespace prorata {
namespace {

struct Links {
  std::size_t delay_max = 0;  // in rounds; a different one for each message, which reorders them
  double loss = 0;
  double duplication = 0;
};

// The exact finishing time, by filling the agents' queues up to a common level.
double closed_form(std::vector<Stake> stakes) {
  std::ranges::sort(stakes, {}, &Stake::backlog);
  double work = 0;
  for (const Stake& stake : stakes) work += stake.demand;
  double rate = 0;
  for (const Stake& stake : stakes) {
    if (rate > 0 && work / rate <= stake.backlog) break;
    work += stake.rate * stake.backlog;
    rate += stake.rate;
  }
  return work / rate;
}

class Network {
 public:
  Network(const Digraph& overlay, const std::vector<Stake>& stakes, double tolerance, Links links = {},
          std::uint64_t seed = 0)
      : senders_(reversed(overlay)), links_(links), random_(seed) {
    const std::size_t hops = diameter(overlay);
    for (std::size_t i = 0; i < stakes.size(); ++i) {
      agents.emplace_back(Position{.in_degree = senders_[i].size(), .out_degree = overlay[i].size(), .diameter = hops},
                          stakes[i], tolerance);
    }
  }

  void run_round() {
    for (const Flight& flight : flights_[round_]) agents[flight.to].receive(flight.link, flight.pass, flight.push);
    flights_.erase(round_++);
    for (std::size_t i = 0; i < agents.size(); ++i) {
      if (i != frozen) static_cast<void>(agents[i].advance());
    }
    for (std::size_t to = 0; to < agents.size(); ++to) {
      for (std::size_t link = 0; link < senders_[to].size(); ++link) send(agents[senders_[to][link]], to, link);
    }
  }

  // Calls `inspect` after every round. Returns the claims once all agents have one in the same pass.
  template <typename Inspect>
  std::vector<Claim> settle(Inspect inspect) {
    std::vector<Claim> claims;
    while (claims.size() < agents.size()) {
      REQUIRE(round_ < 200'000);
      run_round();
      inspect();
      claims.clear();
      for (const WaterFilling& agent : agents) {
        if (const auto claim = agent.claim(); claim && agent.pass() == agents.front().pass()) claims.push_back(*claim);
      }
    }
    return claims;
  }

  std::vector<WaterFilling> agents;
  std::size_t frozen = SIZE_MAX;

 private:
  struct Flight {
    std::size_t to;
    std::size_t link;
    std::uint64_t pass;
    Push push;
  };

  void send(const WaterFilling& sender, std::size_t to, std::size_t link) {
    if (random_.chance(links_.loss)) return;
    for (int copies = random_.chance(links_.duplication) ? 2 : 1; copies > 0; --copies) {
      flights_[round_ + random_.below(links_.delay_max + 1)].push_back({to, link, sender.pass(), sender.push()});
    }
  }

  Digraph senders_;
  Links links_;
  Random random_;
  std::size_t round_ = 0;
  std::map<std::size_t, std::vector<Flight>> flights_;
};

// Settles, and fails as soon as any agent reports a result outside the tolerance.
std::vector<Claim> settle_soundly(Network& network, double truth, double tolerance) {
  return network.settle([&] {
    const auto is_wrong = [&](const WaterFilling& agent) {
      const double excess = (agent.push().range.hi / truth) - 1;
      const bool is_within = excess >= -1e-10 && excess <= tolerance + 1e-10;
      return agent.push().settled && !is_within;
    };
    REQUIRE(std::ranges::none_of(network.agents, is_wrong));
  });
}

using RangesEntered = std::map<std::uint64_t, std::map<std::size_t, RatioRange>>;  // by window and agent

RangesEntered ranges_entered_in_any_order(const Digraph& overlay, const std::vector<Stake>& stakes, Random& random) {
  std::vector<WaterFilling> agents = Network(overlay, stakes, 1e-6).agents;
  const Digraph senders = reversed(overlay);
  RangesEntered entered;
  for (int event = 0; event < 200; ++event) {
    const std::size_t agent = random.below(agents.size());
    const std::size_t link = random.below(senders[agent].size());
    const Push& push = agents[agent].push();
    if (random.chance(0.5)) {
      agents[agent].receive(link, 0, agents[senders[agent][link]].push());
    } else if (agents[agent].advance() && push.window > 1 && !push.settled) {
      entered[push.window].try_emplace(agent, push.range);
    }
  }
  return entered;
}

void require_covered(double truth, const RangesEntered& entered, std::size_t agents) {
  for (const auto& [window, ranges] : entered) {
    if (ranges.size() < agents) continue;
    REQUIRE(std::ranges::any_of(ranges, [&](const auto& entry) { return entry.second.lo <= truth * (1 + 1e-12); }));
    REQUIRE(std::ranges::any_of(ranges, [&](const auto& entry) { return entry.second.hi >= truth * (1 - 1e-12); }));
  }
}

}  // namespace

TEST_CASE("Charalambous et al., example 1: six nodes on one-way links split a demand of 15") {
  const Digraph overlay{{1, 2}, {2, 4}, {4}, {0}, {3, 5}, {3}};
  const std::vector<Stake> stakes{{3, 0, 15}, {3}, {3}, {3}, {4}, {4}};
  Network network(overlay, stakes, 1e-6, {.delay_max = 5});
  const std::vector<Claim> claims = settle_soundly(network, 0.75, 1e-6);
  for (std::size_t i = 0; i < 6; ++i) CHECK(claims[i].work == doctest::Approx(i < 4 ? 2.25 : 3).epsilon(1e-6));
}

TEST_CASE("Charalambous et al., example 2: 500 nodes balance under delay, loss, duplication and reordering") {
  std::vector<Stake> stakes(250, {.rate = 3, .demand = 3});
  stakes.resize(500, {.rate = 5, .demand = 3});
  Network network(generate_overlay(OverlayKind::exponential, 500).links, stakes, 1e-6,
                  {.delay_max = 5, .loss = 0.3, .duplication = 0.2});
  const std::vector<Claim> claims = settle_soundly(network, 0.75, 1e-6);
  for (std::size_t i = 0; i < 500; ++i) REQUIRE(claims[i].work == doctest::Approx(i < 250 ? 2.25 : 3.75).epsilon(1e-6));
}

TEST_CASE("no agent ever settles outside the tolerance") {
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    std::vector<Stake> stakes(random.between(1, 10));
    for (Stake& stake : stakes) stake.rate = std::pow(100, random.uniform());
    stakes[random.below(stakes.size())].demand = 1000;
    const double tolerance = std::pow(10, random.uniform(-5, -1));
    const Digraph overlay = test::random_overlay(random, stakes.size()).links;
    Network network(overlay, stakes, tolerance,
                    {.delay_max = random.below(12), .loss = random.uniform(0, 0.6), .duplication = 0.2}, seed);
    settle_soundly(network, closed_form(stakes), tolerance);
  }
}

TEST_CASE("with backlogs, the claims equal the closed form and sum to the demand") {
  std::size_t withdrawals = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    std::vector<Stake> stakes(random.between(2, 10));
    const double common_backlog = random.chance(0.3) ? 1000 : 0;  // beside which the job is tiny
    for (Stake& stake : stakes) {
      stake.rate = random.uniform(1, 10);
      stake.backlog = common_backlog + (random.chance(0.5) ? random.uniform(0, 8) : 0);
    }
    const double demand = stakes[random.below(stakes.size())].demand = random.uniform(1, 100);
    const Digraph overlay = test::random_overlay(random, stakes.size()).links;
    const std::vector<Claim> claims =
        Network(overlay, stakes, job_tolerance, {.delay_max = 3, .loss = 0.2}, seed).settle([] {});

    const double finish = closed_form(stakes);
    double sum = 0;
    for (std::size_t i = 0; i < stakes.size(); ++i) {
      const double exact = stakes[i].rate * std::max(0.0, finish - stakes[i].backlog);
      REQUIRE(std::abs(claims[i].work - exact) <= 1.1 * job_tolerance * demand);
      withdrawals += exact == 0 ? 1 : 0;
      sum += claims[i].work;
    }
    REQUIRE(std::abs(sum - demand) <= 1.1 * job_tolerance * demand);
    REQUIRE(claims_cover(claims, demand));
  }
  CHECK(withdrawals > 50);
}

TEST_CASE("early claims are within their tolerance of the closed form, and come before the agents settle") {
  std::size_t early = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    std::vector<Stake> stakes(random.between(2, 10));
    for (Stake& stake : stakes) stake = {.rate = random.uniform(1, 10), .backlog = random.uniform(0, 1)};
    const double demand = stakes[random.below(stakes.size())].demand = random.uniform(100, 200);
    const double finish = closed_form(stakes);
    Network network(test::random_overlay(random, stakes.size()).links, stakes, job_tolerance,
                    {.delay_max = 3, .loss = 0.2}, seed);
    bool came_early = false;
    network.settle([&] {
      std::vector<Estimate> estimates;
      estimates.reserve(stakes.size());
      for (const WaterFilling& agent : network.agents)
        estimates.push_back({agent.stake().rate, agent.stake().backlog, agent.estimate().value_or(0)});
      const std::optional<std::vector<Claim>> claims = early_claims(estimates, demand);
      if (!claims) return;
      double errors = 0;
      for (std::size_t i = 0; i < stakes.size(); ++i)
        errors += std::abs((*claims)[i].work - (stakes[i].rate * (finish - stakes[i].backlog)));
      REQUIRE(errors <= early_tolerance * demand);
      came_early |=
          std::ranges::none_of(network.agents, [](const WaterFilling& agent) { return agent.push().settled; });
    });
    early += came_early ? 1 : 0;
  }
  CHECK(early == 200);
}

TEST_CASE("estimates that are alike but do not fit the demand give no claims") {
  const std::vector<Estimate> estimates{{.rate = 1, .finish = 5}, {.rate = 1, .finish = 5}};
  CHECK(early_claims(estimates, 10));
  CHECK_FALSE(early_claims(estimates, 9));
  CHECK_FALSE(early_claims(estimates, 11));
}

TEST_CASE("a further pass is waited for only if it might save more than it costs") {
  // The first pass has T = 4. Scaled down, the claims are 0, 1 and 2 and end at 3; none could end before 1.
  const std::vector<Estimate> estimates{{1, 7, 4}, {1, 2, 4}, {1, 0, 4}};
  const std::vector shares{1.0, 1.0, 1.0};  // by these it would end at 8
  CHECK_FALSE(early_claims(estimates, 3));
  CHECK_FALSE(best_claims_so_far(estimates, shares, 3, 1.9));
  for (const double patience : {2.1, 100.0}) {
    const auto claims = best_claims_so_far(estimates, shares, 3, patience).value_or(std::vector<Claim>(3));
    CHECK(claims[0].work == 0);
    CHECK(claims[1].work == doctest::Approx(1));
    CHECK(claims[2].work == doctest::Approx(2));
  }
}

TEST_CASE("the standing shares serve while the estimates are worse, but give nothing to an agent that has withdrawn") {
  // No mass has moved yet. By the shares the job ends at 2.5, and by the estimates at 4; none could end before 2.
  const std::vector shares{1.0, 1.0};
  const std::vector<Estimate> estimates{{1, 0, 4}, {1, 0.5, 0.5}};
  CHECK_FALSE(best_claims_so_far(estimates, shares, 4, 0.4));
  CHECK(best_claims_so_far(estimates, shares, 4, 100).value_or(std::vector<Claim>(2))[1].work == 2);
  CHECK_FALSE(best_claims_so_far(std::vector<Estimate>{{1, 0, 0}, {0, 9, 0}}, shares, 4, 100));
}

TEST_CASE("a frozen agent holds the others back, and loses no mass when it thaws") {
  const std::vector<Stake> stakes{{1, 0, 10}, {2}, {3}, {4}};
  Network network(generate_overlay(OverlayKind::ring, 4).links, stakes, 1e-9);
  network.frozen = 2;
  for (int round = 0; round < 5000; ++round) network.run_round();
  for (const WaterFilling& agent : network.agents) {
    CHECK(agent.push().round <= 3);
    CHECK_FALSE(agent.claim());
  }
  network.frozen = SIZE_MAX;
  CHECK(settle_soundly(network, 1, 1e-9)[3].work == doctest::Approx(4));
}

TEST_CASE("claims that do not add up are noticed") {
  const std::vector<Claim> claims{{.work = 5, .margin = 0.005}, {.work = 5, .margin = 0.005}};
  CHECK(claims_cover(claims, 9.995));
  CHECK_FALSE(claims_cover(claims, 9.9));
  CHECK_FALSE(claims_cover(claims, 10.1));
}

TEST_CASE("the default overlay settles in tens of rounds where a ring takes thousands") {
  CHECK(rounds_to_settle(generate_overlay(OverlayKind::exponential, 1).links, 100) == 0);
  CHECK(rounds_to_settle(generate_overlay(OverlayKind::exponential, 64).links, 60));
  CHECK_FALSE(rounds_to_settle(generate_overlay(OverlayKind::ring, 64).links, 2000));
}

TEST_CASE("the ranges with which agents enter a window cover the true ratio, on any overlay with delay and loss") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    std::vector<Stake> stakes(random.between(2, 4));
    for (Stake& stake : stakes) stake.rate = random.uniform(1, 10);
    stakes.front().demand = 1;
    Network network(test::random_overlay(random, stakes.size()).links, stakes, 1e-6, {.delay_max = 3, .loss = 0.5},
                    seed);
    RangesEntered entered;
    network.settle([&] {
      for (std::size_t agent = 0; agent < stakes.size(); ++agent) {
        const Push& push = network.agents[agent].push();
        if (push.window > 1 && !push.settled) entered[push.window].try_emplace(agent, push.range);
      }
    });
    require_covered(closed_form(stakes), entered, stakes.size());
  }
}

// Only one order of events in thousands leaves the true ratio outside all that the agents hold as they enter.
TEST_CASE("the ranges with which agents enter a window cover the true ratio, whatever mass is on the links") {
  const Digraph overlay{{1, 2}, {2}, {0}};
  for (std::uint64_t seed = 0; seed < 30'000; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    std::vector<Stake> stakes(overlay.size());
    for (Stake& stake : stakes) {
      stake.rate = std::pow(100, random.uniform());
      stake.demand = stake.rate * random.uniform();
    }
    require_covered(closed_form(stakes), ranges_entered_in_any_order(overlay, stakes, random), stakes.size());
  }
}

TEST_CASE("the standing shares serve a job only while no backlog or drift has made them wrong") {
  const std::vector shares{0.5, 1.5};
  const auto claims_with = [&](Estimate first) {
    return standing_claims(std::vector<Estimate>{first, {.rate = 30}}, shares, 80);
  };
  CHECK(claims_with({.rate = 10}).value_or(std::vector<Claim>(1)).front().work == 20);
  CHECK(claims_with({.rate = 10.5, .backlog = 0.1}).has_value());
  CHECK_FALSE(claims_with({.rate = 10, .backlog = 1}).has_value());
  CHECK_FALSE(claims_with({.rate = 13}).has_value());
}

}  // namespace prorata
