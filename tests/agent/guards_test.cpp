#include <doctest/doctest.h>

#include "agent/agent.hpp"

namespace prorata {
namespace {

constexpr std::uint64_t far_future = (std::uint64_t{1} << 62) - 1;  // the last that the codec lets through
constexpr Instant start(1h);

// The agent "a", in a view with "b".
class Guarded {
 public:
  Guarded() { REQUIRE(accepts(b, View{.id = view, .members = members_, .links = {{1}, {0}}})); }

  bool accepts(const Sender& sender, Body body, std::uint64_t clock = 0) {
    const std::uint64_t before = agent.status().rejected_messages;
    agent.receive({.sender = sender, .clock = clock, .body = std::move(body), .payload = {}}, start);
    sent = agent.step(start).send;
    return agent.status().rejected_messages == before;
  }

  [[nodiscard]] Gossip gossip(std::uint64_t pass, std::uint64_t round, double rate) const {
    return {.view = view,
            .job = {},
            .pass = pass,
            .push = {.round = round, .total = {.rate = rate}, .window = 1, .range = {}}};
  }

 private:
  std::vector<Member> members_{{"a", "a:1", 1}, {"b", "b:1", 2}};

 public:
  Sender b{.name = "b", .id = 2};
  Sender sink{.name = "", .id = 7};
  ViewId view{.epoch = 5, .author = 2};
  Agent agent{{.self = members_.front(),
               .roster = {.nodes = members_, .overlay = generate_overlay(OverlayKind::ring, 2)},
               .rates = RateModel::pinned(1),
               .kernel = ""},
              start};
  std::vector<Envelope> sent;
};

}  // namespace

TEST_CASE("nodes and clients each keep to their own messages, and a client to its own jobs") {
  Guarded guarded;
  CHECK_FALSE(guarded.accepts({.name = "", .id = 2}, Farewell{}));
  CHECK_FALSE(guarded.accepts(guarded.sink, guarded.gossip(0, 1, 1)));
  CHECK_FALSE(guarded.accepts(guarded.sink, CatalogUpdate{}));
  CHECK_FALSE(guarded.accepts(guarded.b, Probe{}));
  CHECK_FALSE(guarded.accepts(guarded.sink, Close{{.time = 1, .sink = 8}}));
  CHECK(guarded.accepts(guarded.sink, Close{{.time = 1, .sink = 7}}));
  CHECK(guarded.agent.view().id == guarded.view);
}

TEST_CASE("a node cannot push or say farewell under another's incarnation") {
  Guarded guarded;
  const Sender impostor{.name = "c", .id = guarded.b.id};
  guarded.accepts(impostor, guarded.gossip(3, 1, 1));
  guarded.accepts(impostor, Farewell{});
  CHECK(guarded.agent.status().pass == 0);
  CHECK(guarded.agent.view().id == guarded.view);
}

TEST_CASE("no counter from the far future is adopted") {
  Guarded guarded;
  CHECK_FALSE(guarded.accepts(guarded.sink, Probe{}, far_future));
  CHECK_FALSE(guarded.accepts(guarded.b, guarded.gossip(far_future, 1, 1)));
  CHECK_FALSE(guarded.accepts(guarded.b, View{.id = {far_future, 2}, .members = {{"a", "a:1", 1}}, .links = {{}}}));
  const Entry unbeatable{.name = "A", .version = {.time = 1000, .sink = 7}, .removed = true, .parts = {}};
  CHECK_FALSE(guarded.accepts(guarded.b, CatalogUpdate{{unbeatable}}, 999));
  REQUIRE(guarded.accepts(guarded.sink, Probe{}, 12));
  CHECK(guarded.sent.back().message.clock == 12);
  CHECK(guarded.agent.status().pass == 0);
  CHECK(guarded.agent.view().id == guarded.view);
}

TEST_CASE("a newcomer catches up with counters that are just beyond its horizon") {
  Horizon horizon;
  const std::uint64_t high = (std::uint64_t{1} << 52) + 5;
  CHECK_FALSE(horizon.admits(high));
  CHECK(horizon.admits(high));
}

TEST_CASE("a push that outruns the pacing, or takes mass back, is refused") {
  Guarded guarded;
  CHECK_FALSE(guarded.accepts(guarded.b, guarded.gossip(0, 1000, 1)));
  CHECK(guarded.accepts(guarded.b, guarded.gossip(0, 1, 1)));
  CHECK_FALSE(guarded.accepts(guarded.b, guarded.gossip(0, 2, 0.5)));
  CHECK(guarded.accepts(guarded.b, guarded.gossip(0, 2, 1.5)));
}

}  // namespace prorata
