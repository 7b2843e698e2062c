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
               .memory_budget = 64 * mebibyte,
               .kernel = ""},
              start};
  std::vector<Envelope> sent;
};

// Blocks of one number each, all on this agent.
Open open_of(std::uint64_t time, std::size_t blocks, std::size_t columns, std::size_t piece_bytes) {
  const Layout layout{.rows = blocks,
                      .block_rows = 1,
                      .code = {.k = 1, .r = 0},
                      .holders = 1,
                      .holder_of = decltype(Layout::holder_of)(blocks)};
  return {
      .spec = MultiplySpec{.blocks = ShardShape{.layout = layout, .depth = 1}, .x_bytes = 8 * columns},
      .piece_bytes = piece_bytes,
      .receipt = {.job = {.time = time, .sink = 7}, .progress = {.arrived = std::vector<bool>(blocks), .paces = {{}}}}};
}

}  // namespace

TEST_CASE("a client cannot speak as a node, and both keep to their own jobs") {
  Guarded guarded;
  CHECK_FALSE(guarded.accepts({.name = "", .id = 2}, Farewell{}));
  CHECK_FALSE(guarded.accepts(guarded.sink, guarded.gossip(0, 1, 1)));
  CHECK_FALSE(guarded.accepts(guarded.sink, CatalogUpdate{}));
  CHECK_FALSE(guarded.accepts(guarded.sink, Pull{.job = {}, .content = Content::stored_blocks, .owner = {}}));
  CHECK_FALSE(guarded.accepts(guarded.sink, Pieces{.job = {1, 8}, .pieces = {}}));
  CHECK_FALSE(guarded.accepts(guarded.sink,
                              CommitRequest{.request = {0, 7}, .phase = CommitRequest::Phase::fence, .entry = {}}));
  CHECK_FALSE(guarded.accepts(guarded.b, Close{{.time = 1, .sink = 7}}));
  CHECK_FALSE(guarded.accepts(guarded.sink, Close{{.time = 1, .sink = 8}}));
  CHECK(guarded.accepts(guarded.sink, Close{{.time = 1, .sink = 7}}));
  CHECK(guarded.agent.view().id == guarded.view);
}

TEST_CASE("a client cannot commit, withdraw, end or read what is another's") {
  Guarded guarded;
  const auto accepts_entry = [&](Stamp version, Stamp revision, Stamp part) {
    const Entry entry{.name = "A",
                      .version = version,
                      .parts = {{.id = part, .code = {}, .holders = {}, .shares = {}}},
                      .revision = revision};
    return guarded.accepts(guarded.sink, CommitRequest{{5, 7}, CommitRequest::Phase::withdraw, entry}, 9);
  };
  CHECK(accepts_entry({1, 8}, {2, 7}, {3, 7}));
  CHECK_FALSE(accepts_entry({1, 8}, {}, {3, 7}));
  CHECK_FALSE(accepts_entry({1, 7}, {2, 8}, {3, 7}));
  CHECK_FALSE(accepts_entry({1, 7}, {}, {3, 8}));
  CHECK_FALSE(guarded.accepts(guarded.sink, CallEnd{{1, 8}, nullptr}));
  CHECK_FALSE(guarded.accepts(guarded.sink, Pull{.job = {1, 7}, .content = Content::summa_evidence, .owner = {1, 8}}));
  CHECK(guarded.accepts(guarded.sink, Pull{.job = {1, 7}, .content = Content::summa_evidence, .owner = {1, 7}}));
}

TEST_CASE("a read-only client may multiply, and is refused every change") {
  Guarded guarded;
  const Sender guest{.name = "", .id = 7, .client = "guest", .is_read_only = true};
  const Open product = open_of(1, 1, 1, 8);
  Open upload = open_of(2, 1, 1, 8);
  upload.spec = UploadSpec{std::get<ShardShape>(blocks_of(product.spec))};
  const Entry tombstone{.name = "A", .version = {3, 7}, .removed = true, .parts = {}};
  for (const Body& change : {Body(upload), Body(CommitRequest{{4, 7}, CommitRequest::Phase::commit, tombstone}),
                             Body(Drain{{5, 7}, "a", Drain::Phase::finish})}) {
    CHECK_FALSE(guarded.accepts(guest, change, 9));
    CHECK(std::get<Refusal>(guarded.sent.at(0).message.body).reason == Refusal::Reason::forbidden);
  }
  CHECK(guarded.agent.store().entries().empty());
  CHECK(guarded.agent.status().storing == Storing::yes);
  CHECK(guarded.accepts(guest, product));
  CHECK(guarded.agent.status().jobs == 1);

  CHECK(guarded.accepts(guarded.sink, Drain{{6, 7}, "a", Drain::Phase::finish}));
  guarded.accepts(guarded.sink, upload);
  CHECK(guarded.agent.status().jobs == 1);  // a drained agent enforces that itself too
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

TEST_CASE("a client that keeps trying does not push the clock out of a newcomer's reach") {
  Guarded guarded;
  const std::uint64_t edge = std::uint64_t{1} << 52;
  for (std::uint64_t step = 1; step < 100; ++step)
    CHECK_FALSE(guarded.accepts(guarded.sink, Probe{}, edge + (step << 32)));
  CHECK(guarded.accepts(guarded.sink, Probe{}, edge + 1));
}

TEST_CASE("no result that a neighbour announces makes a share more than the whole") {
  Guarded guarded;
  Gossip gossip = guarded.gossip(0, 1, 1);
  gossip.push.settled = true;
  gossip.push.range = {.lo = 1e99, .hi = 1e99};
  guarded.accepts(guarded.b, gossip);
  CHECK(guarded.agent.status().settled);
  CHECK(guarded.agent.share() == 1);
}

TEST_CASE("the bookkeeping of jobs is bounded, however small their pieces and blocks") {
  Guarded guarded;
  CHECK_FALSE(guarded.accepts(guarded.sink, open_of(1, 1, 100'000, 8)));
  for (std::uint64_t job = 1; job <= 6; ++job) CHECK(guarded.accepts(guarded.sink, open_of(job, limits::blocks, 1, 8)));
  CHECK(guarded.agent.status().jobs == 4);
}

TEST_CASE("the catalog takes no more names from a neighbour than its limit") {
  Store store("ada");
  for (std::uint64_t time = 1; time <= limits::catalog_names + 10; ++time) {
    store.merge({.name = std::to_string(time), .version = {.time = time, .sink = 7}, .parts = {}});
  }
  CHECK(store.entries().size() == limits::catalog_names);
}

TEST_CASE("a newcomer catches up with counters that are just beyond its horizon") {
  CounterLimit horizon;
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
