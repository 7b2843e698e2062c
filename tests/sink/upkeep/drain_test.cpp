#include "sink/upkeep/drain.hpp"

#include "prorata/error.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/summa/summa.hpp"
#include "sink/upkeep/stop_forecast.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/quick_lab.hpp"

namespace prorata {
namespace {

using Names = std::vector<std::string>;

class DrainLab : public test::QuickLab {
 public:
  using QuickLab::QuickLab;

  Drained drained(std::size_t agent) {
    return call(sink, [name = name_of(agent)](Session& session) { return drain(session, name); });
  }
  std::string refusal_to_drain(std::size_t agent) {
    try {
      drained(agent);
    } catch (const ClusterError& error) {
      return error.what();
    }
    return "";
  }
  StopForecast forecast(const Names& nodes) {
    return call(sink, [&](Session& session) { return forecast_stop(session, nodes); });
  }
  void set_memory(std::size_t bytes) {
    for (const std::size_t index : everyone_but()) {
      machines[index].memory = bytes;
      reread(index, {});
    }
    run_for(1s);
  }
  [[nodiscard]] std::size_t stored_on(std::size_t index) const { return agent(index)->store().bytes(); }
  [[nodiscard]] Storing storing(std::size_t index) const { return agent(index)->status().storing; }
};

}  // namespace

TEST_CASE("a drained agent holds nothing until it restarts, and the matrix keeps its bits and its parity") {
  DrainLab lab;
  lab.put_a();
  const Drained done = lab.drained(2);
  REQUIRE(done.matrices.size() == 1);
  CHECK(done.matrices.front().can_lose == 1);
  CHECK(done.bytes_moved > 0);
  lab.run_for(1min);  // in which a newcomer would be given blocks
  lab.grow(lab.a.view());
  lab.run_for(1min);
  CHECK(lab.stored_on(2) == 0);
  CHECK(lab.one_shot().report.agents[2].rows_computed > 0);

  lab.stop(2);
  lab.run_for(10s);
  CHECK(lab.listed().can_lose == 1);
  CHECK_FALSE(lab.listed().rebuilt);
  lab.start(2);
  CHECK(lab.run_until([&] { return lab.stored_on(2) > 0; }, 2min));
}

TEST_CASE("products go on during a drain") {
  DrainLab lab;
  lab.put_a();
  for (const std::size_t index : lab.everyone_but()) lab.link_speeds[index] = 1e4;
  const std::size_t operator_sink = lab.new_sink();
  std::optional<Drained> done;
  lab.submit(operator_sink,
             [&, name = std::string("n1")](Session& session) { return DrainLab::keep(drain(session, name), done); });
  std::size_t products = 0;
  for (; !done && products < 1000; ++products) lab.stored_product();
  CHECK(done.has_value());
  CHECK(products > 1);
  lab.stored_product();
}

TEST_CASE("a drain that cannot fit changes nothing, and names an amount of memory that is enough") {
  constexpr std::size_t memory = 640 * kibibyte;
  DrainLab lab(4, 1, memory);
  const Matrix large = test::random_matrix(lab.random, Precision::float64, 4096, 40);
  lab.stream(large.view(), {.length = 4096});
  const Stamp before = lab.revision();
  const std::string refusal = lab.refusal_to_drain(0);
  test::check_mentions(refusal, {"nothing has changed", "short", "n1 at", " KiB on each"});
  lab.run_for(1s);
  CHECK(lab.revision() == before);
  CHECK(lab.storing(0) == Storing::yes);

  constexpr std::string_view lead = "raise 'memory' by ";
  const auto more = static_cast<std::size_t>(std::stod(refusal.substr(refusal.find(lead) + lead.size())) * kibibyte);
  lab.set_memory(memory + (more * 3 / 4));
  test::check_mentions(lab.refusal_to_drain(0), {"nothing has changed"});
  lab.set_memory(memory + more);
  CHECK(lab.drained(0).matrices.at(0).can_lose == 1);
  CHECK(lab.holds(large));
}

TEST_CASE("a drain whose client dies or is interrupted lapses, and no second node is drained meanwhile") {
  for (const bool dies : {false, true}) {
    DrainLab lab;
    lab.put_a();
    for (const std::size_t index : lab.everyone_but()) lab.link_speeds[index] = 2e3;
    const std::size_t other = lab.new_sink();
    std::optional<Drained> done;
    lab.submit(other,
               [&, name = std::string("n1")](Session& session) { return DrainLab::keep(drain(session, name), done); });
    REQUIRE(lab.run_until([&] { return lab.storing(1) == Storing::draining; }, 1min));
    test::check_mentions(lab.refusal_to_drain(2), {"'n1' is being drained"});
    if (dies) lab.crash(other);
    if (!dies) lab.interrupt(other);
    lab.run_for(dies ? timing::drain_lease + 1s : 1s);
    CHECK(lab.storing(1) == Storing::yes);
    CHECK(lab.storing(2) == Storing::yes);
  }
}

TEST_CASE("a drain does not wait for ever for a commit that absent holders leave in doubt") {
  DrainLab lab;
  const std::size_t lost = lab.new_sink();
  std::optional<std::shared_ptr<Stored>> unused;
  lab.submit(lost, [&](Session& session) { return DrainLab::keep(put(session, "A", lab.a.view(), {}), unused); });
  const auto has_prepared = [&](std::size_t index) { return lab.agent(index)->store().prepared().size() == 1; };
  REQUIRE(lab.run_until([&] { return std::ranges::all_of(lab.everyone_but(), has_prepared); }, 1min));
  lab.crash(lost);
  lab.run_for(1s);
  for (const std::size_t index : {3U, 4U}) lab.crash(index);
  const Duration started = lab.now();
  test::check_mentions(lab.refusal_to_drain(0), {"not safe to stop", "bring those back"});
  CHECK(lab.now() - started < timing::drain_doubt_max + 5s);

  for (const std::size_t index : {3U, 4U}) lab.start(index);
  REQUIRE(lab.settles(lab.everyone_but(), 30s));
  CHECK(lab.drained(0).matrices.at(0).can_lose == 1);
}

TEST_CASE("a drain or a rebalancing whose segment is replaced after its lookup goes on with the new one") {
  DrainLab lab;
  lab.put_a();
  const std::size_t late = lab.new_sink();
  std::size_t listings = 0;
  lab.on_send = [&](std::size_t /*from*/, std::size_t to, const Message& message) {
    listings += to == late && std::holds_alternative<Listing>(message.body) ? 1U : 0U;
  };
  std::optional<Drained> drained;
  std::optional<Rebalanced> rebalanced;
  const std::string node = "n1";
  const std::string name = "A";
  SUBCASE("a drain") {
    lab.submit(late, [&](Session& session) { return DrainLab::keep(drain(session, node), drained); });
  }
  SUBCASE("a rebalancing") {
    lab.submit(late, [&](Session& session) { return DrainLab::keep(rebalance(session, name, 2), rebalanced); });
  }
  REQUIRE(lab.run_until([&] { return listings == lab.agents(); }, 1s));
  lab.set_paused(late, true);
  lab.call(lab.sink, [&](Session& session) { return rebalance(session, name, 3); });
  lab.set_paused(late, false);
  REQUIRE(lab.run_until([&] { return !lab.is_busy(late); }, 1min));
  CHECK((drained ? lab.stored_on(1) == 0 : rebalanced && rebalanced->matrix.can_lose == 2));
  CHECK(lab.has_the_bits());
}

TEST_CASE("appends go on while most of a matrix's first holders are drained and stopped in turn") {
  DrainLab lab;
  lab.put_a();
  for (const std::size_t leaver : {4U, 3U, 2U, 1U}) {
    const Drained done = lab.drained(leaver);
    CHECK(done.warnings.empty() == (leaver == 4));  // of the absent nodes, and at last of the lost parity
    lab.stop(leaver);
    lab.grow(lab.a.view());
  }
  CHECK(lab.listed().rows == 5 * DrainLab::rows);
  test::check_mentions(lab.refusal_to_drain(0), {"no other agent"});
}

TEST_CASE("a drain leaves a matrix open to appends") {
  DrainLab lab(4);
  lab.set_maintenance({});
  SUBCASE("if another of its voters is dead") {
    lab.stop(3);
    lab.put_a();
    lab.start(3);
    lab.stop(2);
    REQUIRE(lab.settles({0, 1, 3}, 30s));
    lab.rebalanced();
    lab.drained(1);
  }
  SUBCASE("if another is lost after the drained ones are back") {
    lab.put_a();
    for (const std::size_t index : {2U, 3U}) lab.drained(index);
    for (const std::size_t index : {2U, 3U}) {
      lab.stop(index);
      lab.start(index);
    }
    REQUIRE(lab.settles(lab.everyone_but(), 30s));
    lab.rebalanced();
    lab.stop(1);
  }
  SUBCASE("if it is empty") {
    const Matrix empty = test::random_matrix(lab.random, Precision::float64, 0, DrainLab::depth);
    lab.stored = lab.call(lab.sink, [&](Session& session) { return put(session, "A", empty.view(), {}); });
    for (const std::size_t index : {1U, 2U, 3U}) lab.drained(index);
  }
  const std::size_t rows = lab.listed().rows;
  lab.grow(lab.a.view());
  CHECK(lab.listed().rows == rows + DrainLab::rows);
}

TEST_CASE("a majority of the new voters overlaps with any that the old ones can still form") {
  CHECK(next_voters({"a", "b", "c"}, {}, {"a", "d"}, 1) == Names{"a", "b", "c"});
  CHECK(next_voters({"a", "b", "c", "d", "e"}, {"b", "d"}, {"a", "c", "e", "f"}, 1) == Names{"a", "c", "d", "e"});
  CHECK(next_voters({"a", "b"}, {"b"}, {"a", "c", "d"}, 1) == Names{"a", "c", "d"});
  CHECK(next_voters({"a", "b"}, {}, {"a", "b", "c", "d"}, 2) == Names{"a", "b", "c"});
  CHECK(next_voters({"a", "b", "c", "d", "e"}, {"b"}, {"a", "f"}, 1) ==
        Names{"a", "c", "d", "e"});  // as in a partition

  Store store("a");
  const Entry known{.name = "A", .version = {1, 7}, .parts = {}, .voters = {"a", "c"}};
  store.merge(known);
  CHECK(store.admits_append({.name = "A", .version = {1, 7}, .parts = {}, .electors = {"a", "c"}}));
  CHECK_FALSE(store.admits_append({.name = "A", .version = {1, 7}, .parts = {}, .electors = {"a", "b", "c"}}));
}

TEST_CASE("agents that are not to store compute one-shot products, give up their blocks and get no others") {
  DrainLab lab;
  lab.put_a();
  for (const std::size_t index : {0U, 1U, 2U}) {
    lab.machines[index].stores = false;
    lab.reread(index, {});
  }
  const auto hold_nothing = [&] { return lab.stored_on(0) + lab.stored_on(1) + lab.stored_on(2) == 0; };
  SUBCASE("a stored product that is made before they have given them up") {
    lab.set_maintenance({});
    const Matrix b = test::random_matrix(lab.random, Precision::float64, DrainLab::depth, 9);
    const auto right = lab.call(lab.sink, [&](Session& session) { return put(session, "B", b.view(), {}); });
    const NewMatrix made =
        lab.call(lab.sink, [&](Session& session) { return multiply(session, {*lab.stored}, {*right}, "C"); });
    CHECK(holders_of(made.stored->front()) == std::set<std::string>{"n3", "n4"});
    CHECK(made.stored->info.can_lose == 1);
  }
  SUBCASE("maintenance, and a matrix that starts empty") {
    REQUIRE(lab.run_until(hold_nothing, 1min));
    CHECK(lab.has_the_bits());
    CHECK(lab.one_shot().report.agents[0].rows_computed > 0);
    const Matrix empty = test::random_matrix(lab.random, Precision::float64, 0, DrainLab::depth);
    lab.stored = lab.call(lab.sink, [&](Session& session) { return put(session, "A", empty.view(), {}); });
    lab.grow(lab.a.view());
    lab.run_for(1min);
    CHECK(hold_nothing());
    CHECK(lab.has_the_bits());
    CHECK(lab.listed().can_lose == 1);
  }
}

TEST_CASE("the forecast of a stop counts absent agents, and state directories") {
  DrainLab lab(4);
  lab.set_maintenance({});
  for (const std::size_t index : {2U, 3U}) {
    lab.crash(index);
    lab.disks.erase(index);
    lab.start(index);
  }
  REQUIRE(lab.settles(lab.everyone_but(), 30s));
  lab.put_a();
  CHECK(lab.forecast({"n0"}).unusable.empty());
  CHECK(lab.forecast({"n0"}).weakened.empty());
  CHECK(lab.forecast({"n2"}).weakened == Names{"A"});
  const StopForecast pair = lab.forecast({"n0", "n2"});
  CHECK(pair.unusable == Names{"A"});
  CHECK(pair.lost.empty());
  CHECK(pair.nodes_without_state == Names{"n2"});
  CHECK(lab.forecast({"n2", "n3"}).lost == Names{"A"});
  lab.crash(1);
  CHECK(lab.forecast({"n0"}).unusable == Names{"A"});
  CHECK(lab.forecast({"n1"}).unusable.empty());
  lab.crash(0);  // it is unusable now, but would return with these two
  CHECK(lab.forecast({"n0", "n1"}).unusable.empty());
  CHECK(lab.forecast({"n2"}).lost == Names{"A"});
}

}  // namespace prorata
