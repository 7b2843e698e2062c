// Agents that are short of memory for a while or for good, and one that misses a put, on a simulated cluster.

#include "prorata/error.hpp"
#include "sink/summa/summa.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/durable_lab.hpp"

namespace prorata {
namespace {

using test::DurableLab;

std::shared_ptr<Stored> put_as(DurableLab& lab, const std::string& name, const Matrix& matrix) {
  return lab.call(lab.sink, [&](Session& session) { return put(session, name, matrix.view(), {}); });
}

void set_memory(DurableLab& lab, std::size_t agent, std::size_t bytes) {
  lab.machines[agent].memory = bytes;
  lab.reread(agent, {});
  lab.run_for(10ms);
}

}  // namespace

TEST_CASE("blocks beyond a lowered budget serve, so what ls says can be lost can be") {
  for (const std::size_t memory : {8 * kibibyte, std::size_t{64}}) {
    DurableLab lab({1, 1, 1, 1});
    lab.set_maintenance({});
    lab.machines[0].memory = memory;
    lab.start(0);
    REQUIRE(lab.settles(lab.everyone_but()));
    test::check_mentions(lab.warnings(), {"'n0' holds more than its 'memory'"});
    CHECK(lab.listed().can_lose == 1);
    lab.crash(1);
    lab.stored_product();
    CHECK(lab.fetched().matrix.rows == DurableLab::rows);
  }
}

TEST_CASE("blocks beyond a lowered budget move to agents that have room, after a restart or a reload") {
  for (const bool restarts : {true, false}) {
    DurableLab lab({1, 1, 1, 1});
    set_memory(lab, 0, 12 * kibibyte);
    if (restarts) lab.start(0);
    REQUIRE(lab.agent(0)->status().memory_used > 12 * kibibyte);
    lab.run_for(20s);
    CHECK(lab.agent(0)->status().memory_used <= 12 * kibibyte);
    CHECK(lab.warnings().empty());
    CHECK(lab.listed().can_lose == 1);
    CHECK(lab.has_the_bits());
  }
}

TEST_CASE("a put whose copies do not fit beside a dominant agent says which tolerate is left") {
  DurableLab lab({100, 1, 1});
  for (const std::size_t agent : {1U, 2U}) set_memory(lab, agent, 256 * kibibyte);
  const Matrix large = test::random_matrix(lab.random, Precision::float64, 2000, 100);
  test::check_mentions(test::message_of<ClusterError>([&] { put_as(lab, "large", large); }),
                       {"with 'tolerate: 1'", "lower 'tolerate' to 0, with which it fits"});
}

TEST_CASE("a handle sends X whole again as soon as a shortage of memory is over") {
  DurableLab lab({1, 1, 1});
  lab.set_maintenance({});
  for (sim::Machine& machine : lab.machines) machine.speed *= 100;
  lab.x = test::random_matrix(lab.random, Precision::float64, DurableLab::depth, 200);
  std::set<std::size_t> widths;
  lab.on_step = [&](std::size_t /*agent*/, const Agent::Effects& effects) {
    if (effects.compute) widths.insert(effects.compute->x.columns);
  };
  for (const std::size_t agent : {0U, 1U}) set_memory(lab, agent, 32 * kibibyte);
  lab.stored_product();
  CHECK(*widths.begin() < 100);

  for (const std::size_t agent : {0U, 1U}) set_memory(lab, agent, mebibyte);
  widths.clear();
  lab.stored_product();
  CHECK(widths == std::set<std::size_t>{200});
}

TEST_CASE("a repair that failed for want of memory is tried again as soon as there is some") {
  DurableLab lab({1, 1, 1});
  for (const std::size_t agent : {0U, 1U}) set_memory(lab, agent, 36 * kibibyte);
  lab.crash(2);
  lab.run_for(10min);
  REQUIRE(lab.listed().can_lose == 0);
  for (const std::size_t agent : {0U, 1U}) set_memory(lab, agent, mebibyte);
  CHECK(lab.comes_to_lose(1, 5s));
}

TEST_CASE("a stored product uses the room that there is, however little some holders of its left operand have") {
  // From room for nothing, through room for their rows of the product but not its manifest, to room for all.
  for (std::size_t spare = 0; spare <= 200 * kibibyte; spare += 5 * kibibyte) {
    CAPTURE(spare);
    DurableLab lab({1, 1, 1, 1});
    lab.set_maintenance({});
    for (sim::Machine& machine : lab.machines) machine.speed *= 100;
    const Matrix b = test::random_matrix(lab.random, Precision::float64, DurableLab::depth, 24);
    const std::shared_ptr<Stored> right = put_as(lab, "B", b);
    for (const std::size_t agent : {0U, 1U})
      set_memory(lab, agent, (lab.agent(agent)->status().memory_used * 8 / 7) + spare);
    const NewMatrix made = lab.call(lab.sink, [&, name = std::string("C")](Session& session) {
      return multiply(session, {*lab.stored}, {*right}, name);
    });
    CHECK(made.stored->info.can_lose == 1);
    const Matrix c = lab.call(lab.sink, [&](Session& session) { return get(session, *made.stored); }).matrix;
    CHECK(test::error_beside_all_of_b(c, lab.a.view(), b.view()) <= 64);
    CHECK(lab.listed().can_lose == 1);
  }
}

TEST_CASE("an operand that made room for a product is rebalanced once the room is there") {
  DurableLab lab({1, 1, 1, 1});
  const std::size_t blocks = lab.shard_of(0).blocks().size();
  const Headroom headroom{.part = 0, .per_block = 2 * mebibyte, .fixed = 0};
  for (const std::size_t agent : {1U, 2U, 3U}) set_memory(lab, agent, 1024 * mebibyte);
  lab.call(lab.sink, [&, name = std::string("A")](Session& session) { return make_room(session, name, 1, headroom); });
  REQUIRE(lab.shard_of(0).blocks().size() < 28);
  lab.run_for(15s);
  CHECK(lab.shard_of(0).blocks().size() >= blocks * 3 / 4);
}

TEST_CASE("a put names an agent that stalled, which gets its share when it is back") {
  DurableLab lab({1, 1, 1, 1});
  lab.set_paused(2, true);
  lab.at(2s, [&] { lab.set_paused(2, false); });
  lab.put_a();
  test::check_mentions(join(lab.stored->warnings), {"left out 'n2', which did not answer"});
  lab.run_for(1s);
  REQUIRE(lab.agent(2)->store().shards().empty());
  lab.run_for(10s);
  REQUIRE(lab.agent(2)->store().shards().size() == 1);
  CHECK(lab.shard_of(2).blocks().size() >= lab.shard_of(0).blocks().size() * 3 / 4);
  CHECK(lab.has_the_bits());
}

}  // namespace prorata
