// Stories of jobs on a simulated cluster. Times here are virtual, so they are exact and take no time.

#include <algorithm>

#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/runtime/assignment.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/lab.hpp"

namespace prorata {

using test::Lab;

namespace {

// Starts another sink's job. That sink cannot reach agent 1, so all of its job goes to agent 0, for two seconds.
void occupy_first_of_two(Lab& lab, std::optional<Product>& result) {
  const std::size_t other = lab.add_sink(0);
  lab.set_blocked(other, 1, true);
  lab.submit(other, [&](Session& session) { return Lab::keep(multiply(session, lab.a.view(), lab.x.view()), result); });
  REQUIRE(lab.run_until([&] { return lab.agent(0)->status().jobs > 0; }, 5s));
}

// Runs a one-shot job, which must not warn, and returns the time until it was first sent to an agent.
Duration wait_of_one_shot(Lab& lab) {
  const Duration started = lab.now();
  std::optional<Duration> waited;
  lab.on_send = [&](std::size_t from, std::size_t /*to*/, const Message& message) {
    if (from == lab.sink && !waited && std::holds_alternative<Open>(message.body)) waited = lab.now() - started;
  };
  CHECK(lab.one_shot().report.warnings.empty());
  lab.on_send = nullptr;
  return waited.value_or(Duration::max());
}

}  // namespace

TEST_CASE("an undisturbed job goes by the agreed shares and decodes next to nothing") {
  Lab lab;
  const Report report = lab.one_shot().report;
  CHECK(report.warnings.empty());
  CHECK(report.rows_rebuilt <= Lab::rows / 50);
  CHECK(report.agents[7].share == doctest::Approx(0.25).epsilon(1e-3));
  CHECK(real(report.agents[7].rows_computed) == doctest::Approx(Lab::rows / 4.0).epsilon(0.05));
  lab.run_for(10ms);
  CHECK(lab.memory_used() == 0);
}

TEST_CASE("a straggling, frozen or dead agent costs its share of the speed and no time-out") {
  Lab lab;
  lab.put_a();
  CHECK(lab.stored_seconds() <= 1.05);
  double speed_left = 0.75;
  SUBCASE("straggling") {
    lab.machines[7].speed /= 5;
    speed_left = 0.8;
  }
  SUBCASE("frozen") { lab.set_paused(7, true); }
  SUBCASE("dead") {
    lab.at(100ms, [&] { lab.crash(7); });
  }
  CHECK(lab.stored_seconds() * speed_left <= 1.2);
  for (int product = 0; product < 6; ++product) CHECK(lab.stored_seconds() * speed_left <= 1.15);
}

TEST_CASE("an agent that was slow or frozen gets its work back") {
  Lab lab;
  lab.put_a();
  lab.set_paused(7, true);
  for (int product = 0; product < 10; ++product) lab.stored_product();
  lab.set_paused(7, false);
  lab.stored_product();
  lab.stored_product();
  CHECK(lab.stored_seconds() <= 1.1);
}

TEST_CASE("a machine ten times slower than the rest never makes a stored product slower") {
  for (const std::size_t fast : {1U, 2U, 4U, 9U}) {
    std::vector<double> shares(fast, 10);
    shares.push_back(1);
    Lab lab(shares);
    lab.put_a();
    const double without_it = (real(fast) + 0.1) / real(fast);
    CHECK(lab.stored_seconds() <= without_it * 1.01);  // the 1% is for the link's delay
  }
}

TEST_CASE("a job goes by the standing shares while a member is frozen, and says so") {
  Lab lab;
  lab.set_paused(3, true);
  const Report report = lab.one_shot().report;
  test::check_mentions(report.warnings.at(0), {"standing shares", "7 agents"});
  CHECK(report.agents[3].share == 0);
}

TEST_CASE("a one-shot job completes while one agent lives") {
  Lab lab;
  for (std::size_t agent = 1; agent < 8; ++agent)
    lab.at(agent * 150ms, [&lab, agent] { lab.crash(agent, agent % 2 == 0); });
  const Report report = lab.one_shot().report;
  CHECK(std::ranges::any_of(report.warnings,
                            [](const std::string& text) { return text.find("agreed again") != std::string::npos; }));
  CHECK(report.agents[0].rows_computed < Lab::rows);  // what the others had done was kept
}

TEST_CASE("a stored matrix that has lost too much fails promptly, naming who is missing") {
  Lab lab;
  lab.put_a();
  lab.crash(6);
  lab.start(7);  // and so has lost its blocks
  const Duration started = lab.now();
  test::check_mentions(test::message_of<ClusterError>([&] { lab.stored_product(); }),
                       {"'A'", "n6 at n6:1", "n7 at n7:1"});
  CHECK(lab.now() - started < 2s);
  CHECK(lab.call(lab.sink, list).at(0).can_lose == -1);
}

TEST_CASE("wrong numbers are corrected and their source is named; with no parity they are an error") {
  Lab lab;
  lab.make_liar(4);
  CHECK(lab.one_shot().report.faulty == std::vector<std::string>{"n4"});
  lab.put_a();
  CHECK(lab.stored_product().report.faulty == std::vector<std::string>{"n4"});

  Lab bare({1, 1, 1}, 0);
  bare.make_liar(1);
  test::check_mentions(test::message_of<ClusterError>([&] { bare.one_shot(); }), {"failed its check"});
}

TEST_CASE("an agent with a backlog claims less of another sink's job") {
  Lab lab({1, 1}, 0);
  std::optional<Product> first;
  occupy_first_of_two(lab, first);
  CHECK(lab.one_shot().report.agents[0].share == 0);
}

TEST_CASE("a backlog does not shape a stored layout, dense or sparse") {
  for (const bool is_sparse : {false, true}) {
    CAPTURE(is_sparse);
    Lab lab({1, 1}, 0);
    std::optional<Product> first;
    occupy_first_of_two(lab, first);
    lab.stored =
        lab.call(lab.sink, [&](Session& session) { return put(session, "A", lab.a.view(), {.sparse = is_sparse}); });
    CHECK(lab.stored_product().report.agents[0].share == doctest::Approx(0.5).epsilon(0.01));
  }
}

TEST_CASE("a backlog leaves out what others will cover, and keeps a batch that cannot be cancelled") {
  Lab lab({1, 1, 1, 1});
  for (sim::Machine& machine : lab.machines) machine.is_pinned = false;
  lab.up();
  lab.put_a();
  lab.machines[0].speed /= 4;  // its own blocks now take it 4 s, and the product 16 / 13 s
  lab.stored_product();
  double most = 0;
  lab.on_step = [&](std::size_t, const Agent::Effects&) { most = std::max(most, lab.agent(0)->status().backlog); };
  lab.stored_product();
  CHECK(most > 0.5);
  CHECK(most < 16.0 / 13);

  lab.on_step = nullptr;
  lab.run_for(2s);
  lab.begin_stored_product();
  lab.run_for(100ms);
  lab.interrupt(lab.sink);
  lab.run_for(100ms);
  CHECK(lab.agent(1)->status().jobs == 0);
  CHECK(lab.agent(1)->status().backlog > 0.2);
  lab.run_for(400ms);
  CHECK(lab.agent(1)->status().backlog == 0);
}

TEST_CASE("a job goes round agents that have a backlog, unless its sink ignores that") {
  for (const bool ignores_backlog : {false, true}) {
    Lab lab({1, 1, 1, 1}, 0);
    lab.put_a();
    lab.machines[0].speed /= 10;  // without parity, nobody can take its work
    lab.begin_stored_product();
    lab.run_for(2s);
    lab.sink = lab.add_sink({.nodes = {}, .ignores_backlog = ignores_backlog});
    const double share = lab.one_shot().report.agents[0].share;
    CHECK((ignores_backlog ? share == doctest::Approx(0.25) : share < 0.125));
  }
}

TEST_CASE("a job starts on the agents' estimates when those are close, though their agreement has not settled") {
  Lab lab;
  lab.network.delay = 30ms;
  bool has_settled = false;
  lab.on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
    const auto* bid = std::get_if<Bid>(&message.body);
    has_settled |= bid != nullptr && bid->claim;
  };
  const Report report = lab.one_shot().report;
  CHECK_FALSE(has_settled);
  CHECK(report.warnings.empty());
  CHECK(report.agents[7].share == doctest::Approx(0.25).epsilon(0.01));
}

TEST_CASE("a job waits for a slow agreement only while some agents have a backlog") {
  for (const bool has_backlog : {false, true}) {
    Lab lab({1, 1, 1, 1}, 0);
    lab.put_a();
    lab.set_blocked(lab.sink, 3, true);  // equal backlogs would leave the standing shares right
    if (has_backlog) lab.begin_stored_product();
    lab.run_for(10ms);
    lab.sink = lab.add_sink(0);
    lab.set_blocked(0, 1, true);
    lab.at(700ms, [&] { lab.unblock_all(); });
    const Duration waited = wait_of_one_shot(lab);
    CHECK((has_backlog ? waited > 700ms : waited < 5ms));
  }
}

TEST_CASE("a job does not wait for a slow agreement that could save less time than it takes") {
  Lab lab({1, 1}, 0);
  for (sim::Machine& machine : lab.machines) machine.is_pinned = false;  // so that backlogs are true seconds
  lab.up();
  std::optional<Product> first;
  occupy_first_of_two(lab, first);
  const auto backlog = [&] { return lab.agent(0)->status().backlog; };
  REQUIRE(lab.run_until([&] { return backlog() > 1; }, 5s));
  REQUIRE(lab.run_until([&] { return backlog() < 0.3; }, 5s));
  lab.set_blocked(0, 1, true);
  const Duration waited = wait_of_one_shot(lab);
  CHECK(waited > 50ms);  // at first, the 0.3 s seem worth a wait
  CHECK(waited < 200ms);
}

TEST_CASE("a put does not wait for a holder that is cut off and cannot hear it, though it can still speak") {
  Lab lab({1, 1, 1, 1});
  lab.on_send = [&](std::size_t from, std::size_t /*to*/, const Message& message) {
    const auto* status = std::get_if<JobStatus>(&message.body);
    if (from != 0 || status == nullptr || !status->is_done) return;
    for (std::size_t other = 1; other <= lab.sink; ++other) lab.set_blocked(other, 0, true);
  };
  const Duration started = lab.now();
  lab.put_a();
  CHECK(lab.now() - started < 15s);
}

TEST_CASE("sinks whose jobs do not fit together take turns") {
  Lab lab({1, 1, 1}, 1, 40 * kibibyte);
  lab.network.jitter = 5ms;
  std::vector<std::optional<Product>> products(4);
  for (std::optional<Product>& product : products) {
    lab.submit(lab.add_sink(1),
               [&](Session& session) { return Lab::keep(multiply(session, lab.a.view(), lab.x.view()), product); });
  }
  REQUIRE(lab.run_until([&] { return std::ranges::all_of(products, &std::optional<Product>::has_value); }, 10s));
  for (const std::optional<Product>& product : products)
    CHECK(test::scaled_error(product.value_or(Product{}).matrix, lab.a.view(), lab.x.view()) <= 256);
}

TEST_CASE("a matrix that does not fit is refused with the shortfall, and what is stored stays") {
  Lab lab({1, 1, 1}, 1, 48 * kibibyte);
  lab.put_a();
  test::check_mentions(test::message_of<ClusterError>([&] { lab.put_a(); }), {"KiB short", "n2 at"});
  lab.stored_product();
}

TEST_CASE("a sink that dies leaves nothing after its lease, and one that is interrupted nothing at once") {
  Lab lab;
  std::optional<Product> product;
  lab.submit(lab.sink,
             [&](Session& session) { return Lab::keep(multiply(session, lab.a.view(), lab.x.view()), product); });
  lab.run_for(300ms);
  REQUIRE(lab.memory_used() > 0);
  SUBCASE("dies") {
    lab.crash(lab.sink);
    lab.run_for(timing::job_lease + 500ms);
  }
  SUBCASE("is interrupted") {
    lab.interrupt(lab.sink);
    lab.run_for(5ms);
  }
  CHECK(lab.memory_used() == 0);
}

TEST_CASE("an agent that was away for an rm revives nothing, and frees its blocks") {
  Lab lab;
  lab.put_a();
  for (std::size_t other = 0; other <= lab.sink; ++other) lab.set_blocked(other, 2, true);
  lab.call(lab.sink, [name = std::string("A")](Session& session) { return remove(session, name); });
  REQUIRE(lab.memory_used() > 0);
  lab.unblock_all();
  CHECK(lab.call(lab.add_sink(1), list).empty());
  lab.run_for(3s);
  CHECK(lab.memory_used() == 0);
  CHECK_THROWS_AS(lab.stored_product(), NotFound);
}

TEST_CASE("a put whose sink sleeps at any point, for however long, leaves a whole version") {
  for (const Duration sleep : {2600ms, 5100ms, 5400ms, 8000ms}) {
    for (Duration awake{}; awake < 12ms; awake += 300us) {
      INFO("asleep for ", to_seconds(sleep), " s after ", to_seconds(awake), " s");
      Lab lab({1, 1, 1});
      lab.put_a();
      lab.network.jitter = 100us;
      lab.at(awake, [&] { lab.set_paused(lab.sink, true); });
      lab.at(awake + sleep, [&] { lab.set_paused(lab.sink, false); });
      lab.put_a();
      REQUIRE(lab.stored->info.can_lose == 1);
      lab.stored_product();
    }
  }
}

TEST_CASE("a commit that is held up until the leases run out destroys nothing") {
  Lab lab({1, 1, 1});
  lab.put_a();
  lab.on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
    lab.network.delay = std::holds_alternative<CommitRequest>(message.body) ? 6s : 200us;
  };
  const std::shared_ptr<Stored> old = lab.stored;
  CHECK_THROWS_AS(lab.put_a(), ClusterError);
  lab.run_for(10s);
  CHECK(lab.stored == old);
  lab.stored_product();
}

TEST_CASE("an agent that is full keeps nothing from being stored on the others") {
  Lab lab({1, 1, 1, 1});
  lab.machines[3].memory = 1000;
  lab.start(3);
  REQUIRE(lab.settles(lab.everyone_but()));
  lab.put_a();
  CHECK(lab.stored->info.can_lose == 1);
  CHECK(lab.stored_product().report.agents[3].rows_computed == 0);
}

TEST_CASE("agents that were down at the last call count again once they are back") {
  Lab lab({1, 1, 1});
  for (const std::size_t agent : {1U, 2U}) lab.crash(agent);
  lab.one_shot();
  for (const std::size_t agent : {1U, 2U}) lab.start(agent);
  REQUIRE(lab.settles(lab.everyone_but()));
  lab.network.jitter = 5ms;
  lab.put_a();
  CHECK(lab.stored->front().parts.at(0).holders.size() == 3);
}

TEST_CASE("an agent that has not joined the others yet gets an even part, not half") {
  Lab lab({1, 1, 1, 1, 1});
  for (const std::size_t other : lab.everyone_but({4})) lab.set_blocked(4, other, true);
  lab.start(4);
  REQUIRE(lab.settles(lab.everyone_but({4})));
  CHECK(lab.one_shot().report.agents[4].share <= 0.21);
}

TEST_CASE("X is sent along once, however often a slow link makes the sink open a job again") {
  Lab lab({1, 1, 1});
  lab.put_a();
  std::vector<std::size_t> opens(3);  // this and the next: by agent
  std::vector<std::size_t> copies(3);
  lab.on_send = [&](std::size_t /*from*/, std::size_t to, const Message& message) {
    const bool is_open = std::holds_alternative<Open>(message.body);
    lab.network.delay = is_open ? 2s : 200us;
    if (!is_open) return;
    ++opens.at(to);
    copies.at(to) += message.payload.empty() ? 0U : 1U;
  };
  lab.stored_product();
  CHECK(std::ranges::min(opens) > 1);
  CHECK(copies == std::vector<std::size_t>{1, 1, 1});
}

TEST_CASE("an agent in a long batch still answers a put") {
  Lab lab({1});
  lab.machines[0] = {.speed = 100, .is_pinned = false, .believed_speed = 1e9};
  lab.start(0);
  const Proposal proposal{
      .message = {.request = {}, .demand = 1e9, .kind = {}, .is_lasting = true}, .grace = 1s, .excluded = {}};
  CHECK(lab.call(lab.sink, [&](Session& session) { return agree_on_shares(session, proposal); }).nodes.size() == 1);
}

TEST_CASE("a put whose sink dies after telling one agent takes effect everywhere, even across a partition") {
  Lab lab({1, 1, 1, 1});
  lab.put_a();
  lab.a = test::random_matrix(lab.random, Precision::float64, Lab::rows, Lab::depth);
  lab.on_send = [&](std::size_t from, std::size_t /*to*/, const Message& message) {
    const auto* request = std::get_if<CommitRequest>(&message.body);
    if (request == nullptr || request->phase != CommitRequest::Phase::commit) return;
    for (const std::size_t other : {1U, 2U, 3U}) {
      for (const std::size_t cut_off : {std::size_t{0}, from}) lab.set_blocked(cut_off, other, true);
    }
    lab.at(0s, [&] { lab.crash(lab.sink); });
  };
  const std::string name = "A";
  std::optional<std::shared_ptr<Stored>> unheard;
  lab.submit(lab.sink, [&](Session& session) { return Lab::keep(put(session, name, lab.a.view(), {}), unheard); });
  lab.run_for(60s);
  lab.unblock_all();
  lab.run_for(10s);
  lab.sink = lab.add_sink(1);
  lab.stored = lab.call(lab.sink, [&](Session& session) { return open(session, name); });
  CHECK(lab.stored->info.can_lose == 1);
  lab.stored_product();
}

}  // namespace prorata
