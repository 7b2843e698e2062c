#include "consensus/timing.hpp"
#include "tests/support/stage.hpp"

namespace prorata {
namespace {

using test::Stage;

std::vector<double> equal_speeds(std::size_t count) { return std::vector(count, 1e6); }

void set_partition(Stage& stage, const std::vector<std::size_t>& left, const std::vector<std::size_t>& right) {
  for (const std::size_t one : left) {
    for (const std::size_t other : right) {
      stage.set_blocked(one, other, true);
      stage.set_blocked(other, one, true);
    }
  }
}

// The part of `length` during which `group` is settled.
double settled_fraction(Stage& stage, const std::vector<std::size_t>& group, Duration length) {
  double settled = 0;
  for (int look = 0; look < 200; ++look) {
    stage.run_for(length / 200);
    settled += stage.have_settled(group) ? 1 : 0;
  }
  return settled / 200;
}

// The membership of the first of some nodes, to which a test plays the others.
class Caller {
 public:
  explicit Caller(std::size_t nodes) : roster_(roster_of(nodes)), membership_(roster_.nodes[0], roster_, start_) {}

  void hears_of(ViewId view, std::ptrdiff_t first_nodes, Duration after) {
    const auto first = roster_.nodes.begin();
    membership_.receive(make_view(view, roster_, {first, first + first_nodes}), start_ + after);
  }
  void is_answered(std::size_t node, ViewId view, std::size_t peers, Duration after) {
    const Beat answer{.sender = roster_.nodes[node],
                      .view = view,
                      .asks = {},
                      .answers = start_ + after,
                      .peers = peers,
                      .roster_digest = roster_.digest_of_names()};
    membership_.receive(answer, start_ + after);
  }
  const View& view_after(Duration after) {
    static_cast<void>(membership_.step(start_ + after));
    return membership_.view();
  }

 private:
  static Roster roster_of(std::size_t nodes) {
    Roster roster{.nodes = {}, .overlay = generate_overlay(OverlayKind::ring, nodes)};
    for (std::size_t node = 0; node < nodes; ++node) {
      const std::string name = sim::World::name_of(node);
      roster.nodes.push_back({name, name + ":1", node + 1});
    }
    return roster;
  }

  Instant start_{1h};
  Roster roster_;
  Membership membership_;
};

}  // namespace

TEST_CASE("shares settle within 5 s of a death, a restart, a freeze and a return") {
  for (const OverlayKind overlay : {OverlayKind::exponential, OverlayKind::ring, OverlayKind::complete}) {
    Stage stage({1e6, 2e6, 3e6, 4e6, 5e6}, overlay);
    stage.up();
    stage.crash(4);
    REQUIRE(stage.settles(stage.everyone_but({4})));
    CHECK(stage.agent(3)->status().share == doctest::Approx(0.4).epsilon(1e-3));
    stage.start(4);
    REQUIRE(stage.settles(stage.everyone_but()));
    stage.start(1);  // too quickly for anyone to miss it
    REQUIRE(stage.settles(stage.everyone_but()));
    stage.set_paused(0, true);
    REQUIRE(stage.settles(stage.everyone_but({0})));
    stage.set_paused(0, false);
    REQUIRE(stage.settles(stage.everyone_but()));
    CHECK(stage.agent(0)->status().share == doctest::Approx(1.0 / 15).epsilon(1e-3));
  }
}

TEST_CASE("in a large cluster few agents call the roll, at the start and after a death") {
  Stage stage(equal_speeds(48));
  std::set<std::size_t> callers;
  stage.on_send = [&](std::size_t from, std::size_t, const Message& message) {
    const auto* heartbeat = std::get_if<Heartbeat>(&message.body);
    if (heartbeat != nullptr && heartbeat->beat.is_roll_call) callers.insert(from);
  };
  stage.up();
  CHECK(callers.size() <= 2);
  callers.clear();
  stage.crash(20);
  CHECK(stage.settles(stage.everyone_but({20})));
  CHECK(callers.size() <= 3);
  stage.start(20);
  CHECK(stage.settles(stage.everyone_but()));
}

TEST_CASE("a large cluster forms without its first nodes, and its sides merge after a partition") {
  Stage stage(equal_speeds(24));
  std::vector<std::size_t> left;
  std::vector<std::size_t> right;
  for (std::size_t agent = 4; agent < 24; ++agent) {
    (agent % 3 == 0 ? left : right).push_back(agent);
    stage.start(agent);
  }
  REQUIRE(stage.settles(stage.everyone_but({0, 1, 2, 3})));
  set_partition(stage, left, right);
  REQUIRE(stage.settles(left, 10s));
  REQUIRE(stage.settles(right, 10s));
  stage.unblock_all();
  CHECK(stage.settles(stage.everyone_but({0, 1, 2, 3}), 10s));
}

TEST_CASE("an agent whose own timers fire late gives the others more time, but still notices a death") {
  const auto is_dropped = [](bool is_starved, Duration silence) {
    Stage stage(equal_speeds(2));
    stage.up();
    stage.set_paused(1, true);
    for (const Duration end = stage.now() + silence; stage.now() < end;) {
      stage.set_paused(0, is_starved);
      stage.run_for(550ms);
      stage.set_paused(0, false);
      stage.run_for(1ms);
    }
    return stage.agent(0)->view().members.size() == 1;
  };
  CHECK(is_dropped(false, 4s));
  CHECK_FALSE(is_dropped(true, 6s));
  CHECK(is_dropped(true, 16s));
}

TEST_CASE("a ring heals around a run of dead agents as quickly as around one") {
  Stage stage(equal_speeds(9), OverlayKind::ring);
  stage.up();
  for (const std::size_t agent : {2U, 3U, 4U, 5U, 7U}) stage.crash(agent);
  CHECK(stage.settles({0, 1, 6, 8}));
}

TEST_CASE("the sides of a partition settle apart, and merge when it ends") {
  Stage stage(equal_speeds(6), OverlayKind::ring);
  stage.up();
  set_partition(stage, {0, 2, 4}, {1, 3, 5});
  CHECK(stage.run_until([&] { return stage.have_settled({0, 2, 4}) && stage.have_settled({1, 3, 5}); }, 5s));
  stage.unblock_all();
  CHECK(stage.settles(stage.everyone_but()));
}

TEST_CASE("nodes that never started block nobody, and agents may start in any order") {
  Stage stage(equal_speeds(6), OverlayKind::ring);
  stage.start(4);
  stage.run_for(20s);
  stage.start(0);
  stage.start(2);
  CHECK(stage.settles({0, 2, 4}, 1s));
}

TEST_CASE("an agent that stalls for two seconds at a time is not thrown out") {
  Stage stage(equal_speeds(5));
  stage.up();
  const ViewId view = stage.agent(0)->status().view;
  for (int stall = 0; stall < 20; ++stall) {
    stage.set_paused(3, true);
    stage.run_for(2s);
    stage.set_paused(3, false);
    stage.run_for(130ms);
  }
  CHECK(stage.agent(0)->status().view == view);
}

TEST_CASE("an agent in a crash loop does not keep the rest from settling") {
  Stage stage(equal_speeds(5));
  stage.network.delay = 10ms;  // so that it always dies in mid-agreement
  stage.up();
  for (int life = 0; life < 200; ++life) {
    stage.at(life * 700ms, [&] { stage.start(2); });
    stage.at((life * 700ms) + 100ms, [&] { stage.crash(2); });
  }
  stage.run_for(40s);
  CHECK(settled_fraction(stage, stage.everyone_but({2}), 100s) > 0.8);
  stage.start(2);
  CHECK(stage.settles(stage.everyone_but(), 5s + timing::flap_hold_max));
}

TEST_CASE("an agent that can hear but not speak is left out for good") {
  Stage stage(equal_speeds(5));
  stage.up();
  for (const std::size_t other : stage.everyone_but({1})) stage.set_blocked(1, other, true);
  REQUIRE(stage.settles(stage.everyone_but({1})));
  CHECK(settled_fraction(stage, stage.everyone_but({1}), 30s) == 1);
}

TEST_CASE("one broken link costs one of its ends, and the rest stay settled most of the time") {
  Stage stage(equal_speeds(5));
  stage.up();
  stage.set_blocked(0, 1, true);
  stage.run_for(60s);
  double settled = 0;
  for (int look = 0; look < 600; ++look) {
    stage.run_for(100ms);
    settled += stage.have_settled(stage.everyone_but({0})) || stage.have_settled(stage.everyone_but({1})) ? 1 : 0;
  }
  CHECK(settled / 600 > 0.7);
}

TEST_CASE("after a farewell the rest agree again at once, even on a ring") {
  for (const OverlayKind overlay : {OverlayKind::exponential, OverlayKind::ring}) {
    Stage stage(equal_speeds(6), overlay);
    stage.up();
    stage.stop(2);
    CHECK(stage.settles(stage.everyone_but({2}), 200ms));
    stage.start(2);
    CHECK(stage.settles(stage.everyone_but()));
  }
}

TEST_CASE("two farewells at once need no time-out either") {
  Stage stage(equal_speeds(8));
  stage.up();
  stage.stop(1);
  stage.stop(4);
  CHECK(stage.settles(stage.everyone_but({1, 4}), 200ms));
}

TEST_CASE("a running node stays a member until no other member's file lists it, and can be listed again") {
  Stage stage(equal_speeds(5));
  stage.up();
  for (const std::size_t agent : {0U, 1U, 2U}) stage.reread(agent, {4});
  stage.run_for(1s);
  CHECK(settled_fraction(stage, stage.everyone_but(), 30s) == 1);
  stage.reread(3, {4});
  REQUIRE(stage.settles(stage.everyone_but({4}), 1s));
  stage.start(4);
  CHECK(settled_fraction(stage, stage.everyone_but({4}), 30s) == 1);
  for (const std::size_t agent : stage.everyone_but({4})) stage.reread(agent, {});
  CHECK(stage.settles(stage.everyone_but()));
}

TEST_CASE("a removed node is dropped when the last member that lists it stops") {
  Stage stage(equal_speeds(5), OverlayKind::ring);
  stage.up();
  for (const std::size_t agent : {0U, 1U, 2U}) stage.reread(agent, {4});
  stage.run_for(5s);
  stage.stop(3);
  CHECK(stage.settles({0, 1, 2}));
}

TEST_CASE("agents that all reread their files at one moment drop a removed node") {
  Stage stage(equal_speeds(7), OverlayKind::ring);
  stage.network.jitter = 5ms;
  stage.up();
  for (const std::size_t agent : stage.everyone_but({0, 3})) stage.reread(agent, {0, 3});
  CHECK(stage.settles(stage.everyone_but({0, 3})));
}

TEST_CASE("a member that the overlay cannot tell of a view hears of it from whoever calls the roll") {
  Stage stage(equal_speeds(4), OverlayKind::ring);
  set_partition(stage, {1}, {0, 2});
  set_partition(stage, {2}, {0});
  for (const std::size_t agent : {0U, 1U, 2U}) stage.start(agent);
  stage.run_for(3s);
  stage.start(3);
  REQUIRE(stage.run_until([&] { return stage.agent(0)->view().members.size() == 4; }, 1s));
  stage.unblock_all();
  set_partition(stage, {1}, {0, 2});
  CHECK(stage.run_until([&] { return stage.agent(2)->view().find("n0").has_value(); }, 10s));
}

TEST_CASE("a roll call that runs out while a new view is spreading drops nobody") {
  Caller a(5);  // of which the last never answers
  const ViewId of_three{2, 2};
  const ViewId of_four{3, 4};
  a.hears_of(of_three, 3, 0s);
  a.is_answered(3, {1, 4}, 3, 0s);  // from a view that cannot join yet, so the call lasts to its end
  a.is_answered(1, of_three, 2, 1ms);
  a.is_answered(2, of_three, 2, 1ms);
  a.is_answered(1, of_four, 3, timing::roll_call_max - 1ms);
  CHECK(a.view_after(timing::roll_call_max).id == of_three);
  a.hears_of(of_four, 4, timing::roll_call_max + 1ms);
  CHECK(a.view_after(timing::roll_call_max + 1ms).members.size() == 4);
}

TEST_CASE("a node whose members have all gone over to another view joins that at its first roll call") {
  Caller a(4);
  const ViewId of_three{2, 2};
  a.hears_of(of_three, 3, 0s);
  a.is_answered(3, {2, 1}, 3, 0s);  // from a view of all four, which lost the race
  a.is_answered(1, of_three, 2, 1ms);
  CHECK(a.view_after(1ms).members.size() == 3);
  a.is_answered(2, of_three, 2, 2ms);
  CHECK(a.view_after(2ms).members.size() == 4);
}

}  // namespace prorata
