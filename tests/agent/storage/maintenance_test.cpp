// Stories of stored matrices that outlive their agents, on a simulated cluster.

#include <algorithm>

#include "agent/storage/state_files.hpp"
#include "prorata/error.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/durable_lab.hpp"

namespace prorata {

using test::DurableLab;

TEST_CASE("only files that are named after stamps are taken for state") {
  const auto is_read = [](const std::string& name) {
    const std::vector<SavedFile> files{{.name = name, .read = [](std::size_t, std::span<std::byte>) { return false; }}};
    return restore(files).unreadable.contains(name);
  };
  const std::string stem = "17-0123456789abcdef";
  CHECK(is_read(stem + ".entry"));
  CHECK(is_read(stem + "-" + stem + ".prepared"));
  const std::vector<std::string> others{
      "notes", "17", stem.substr(2), stem.substr(0, 18), stem + "0", stem + "-", stem + "-" + stem + "-" + stem};
  for (const std::string& other : others) CHECK_FALSE(is_read(other + ".entry"));
  CHECK_FALSE(is_read(stem + ".entry~"));
}

TEST_CASE("a power cut at any moment of a put leaves the old version or the new one, whole") {
  std::size_t new_ones = 0;
  constexpr std::size_t moments = 60;
  for (std::size_t moment = 0; moment < moments; ++moment) {
    CAPTURE(moment);
    DurableLab lab({1, 1, 1});
    const Matrix other = test::random_matrix(lab.random, Precision::float64, 100, DurableLab::depth);
    std::optional<std::shared_ptr<Stored>> acknowledged;
    const std::string name = "A";
    lab.submit(lab.sink,
               [&](Session& session) { return DurableLab::keep(put(session, name, other.view(), {}), acknowledged); });
    lab.run_for(moment * 700us);
    lab.crash(lab.sink);
    for (const std::size_t agent : lab.everyone_but()) lab.crash(agent);
    lab.up();
    lab.run_for(3s);
    lab.reopen();
    const bool is_new = lab.stored->info.rows == other.rows;
    if (is_new) lab.a = other;
    new_ones += is_new ? 1U : 0U;
    CHECK((is_new || !acknowledged));
    CHECK(lab.listed().can_lose == 1);
    CHECK(lab.has_the_bits());
    for (const auto& [agent, disk] : lab.disks) CHECK(disk.files.size() == 2);
  }
  CHECK(new_ones > 0);
  CHECK(new_ones < moments);
}

TEST_CASE("an upload that is repeated after a restart is written again, in case its first file is damaged") {
  DurableLab lab({1});
  lab.remove_a();
  lab.run_for(1s);
  bool has_restarted = false;
  // The agent stops with the file written, before the sink has heard of that.
  lab.on_send = [&](std::size_t from, std::size_t /*to*/, const Message& message) {
    const auto* status = std::get_if<JobStatus>(&message.body);
    if (status == nullptr || !status->is_done || std::exchange(has_restarted, true)) return;
    lab.set_blocked(from, lab.sink, true);
    lab.at({}, [&] {
      lab.crash(0, false);
      lab.disks.at(0).files.at(lab.file_of(0, ".blocks")).pop_back();
      lab.set_blocked(0, lab.sink, false);
      lab.start(0);
    });
  };
  lab.put_a();
  lab.on_send = nullptr;
  REQUIRE(has_restarted);
  lab.up();
  CHECK(lab.listed().state == MatrixState::whole);
  CHECK(lab.has_the_bits());
}

TEST_CASE("an entry that only a lost holder committed is committed by the rest, before they move on") {
  DurableLab lab;
  lab.a = test::random_matrix(lab.random, Precision::float64, DurableLab::rows, DurableLab::depth);
  lab.on_send = [&](std::size_t from, std::size_t /*to*/, const Message& message) {
    const auto* request = std::get_if<CommitRequest>(&message.body);
    if (request == nullptr || request->phase != CommitRequest::Phase::commit || from != lab.sink) return;
    lab.separate({4, lab.sink});
  };
  CHECK_THROWS_AS(lab.put_a(), ClusterError);
  lab.run_for(30s);
  lab.wipe(0);
  lab.run_for(10s);
  lab.unblock_all();
  lab.run_for(10s);
  lab.reopen();
  CHECK(lab.listed().can_lose == 1);
  lab.stored_product();
}

TEST_CASE("five agents lose three, one after another, and a handle keeps working throughout") {
  DurableLab lab;
  for (const std::size_t lost : {0U, 3U, 1U}) {
    lab.crash(lost);
    CHECK(lab.listed().state == MatrixState::degraded);
    for (const Duration end = lab.now() + 20s; lab.now() < end;) lab.stored_product();
    CHECK(lab.listed().can_lose == 1);
  }
  CHECK(lab.listed().rebuilt);
  test::check_mentions(lab.fetched().report.warnings.at(0), {"not bit for bit"});
}

TEST_CASE("an absence shorter than repair_after moves nothing, and a holder that is back later drops its blocks") {
  DurableLab lab;
  lab.restart_with_maintenance(20s);
  lab.maintenance.rebalance_after.reset();
  lab.up();
  lab.put_a();
  lab.crash(2);
  lab.run_for(18s);
  lab.start(2);
  lab.run_for(60s);
  CHECK(lab.revision() == Stamp{});
  CHECK(lab.has_the_bits());

  lab.crash(2);
  REQUIRE(lab.comes_to_lose(1, 30s));
  lab.start(2);
  lab.run_for(2s);
  CHECK(lab.agent(2)->jobs().memory_used() == 0);
  CHECK(lab.disks.at(2).files.size() == 1);
}

TEST_CASE("after fifty rounds of loss and repair the error meets the bound") {
  for (const std::size_t tolerate : {1U, 2U, 3U}) {
    DurableLab lab(std::vector<double>(8 + tolerate, 1), tolerate);
    for (int round = 0; round < 50; ++round) {
      const std::size_t first = lab.random.below(lab.agents());
      for (std::size_t count = lab.random.between(1, tolerate); count > 0; --count)
        lab.wipe((first + count) % lab.agents());
      REQUIRE(lab.comes_to_lose(static_cast<int>(tolerate), 10s));
    }
    for (std::size_t lost = 0; lost < tolerate; ++lost) lab.crash(lost);
    CHECK(lab.stored_product().report.faulty.empty());
  }
}

TEST_CASE("damage is reported and rebuilt, even on two agents if it is in different stripes") {
  DurableLab lab;
  std::vector<std::string> warnings;
  lab.on_step = [&](std::size_t, const Agent::Effects& effects) {
    for (const LogLine& line : effects.log) warnings.push_back(line.text);
  };
  for (const std::size_t agent : {1U, 2U}) {
    lab.crash(agent);
    std::string& text = lab.disks.at(agent).files.at(lab.file_of(agent, ".blocks"));
    if (agent == 1) text.pop_back();
    if (agent == 2) text[text.size() / 2] ^= 1;
    lab.start(agent);
  }
  CHECK(lab.listed().can_lose == 0);
  CHECK(std::ranges::count_if(warnings, [](const std::string& text) {
          return text.find("is damaged: 1 of its") != std::string::npos;
        }) == 2);
  CHECK(lab.comes_to_lose(1, 5s));
  lab.stored_product();
}

TEST_CASE("blocks whose entry is damaged are kept, and claimed again from the other agents' catalog") {
  DurableLab lab;
  lab.crash(1);
  lab.disks.at(1).files.at(lab.file_of(1, ".entry")).resize(20);
  lab.start(1);
  lab.run_for(10s);
  CHECK(lab.revision(1) == Stamp{});
  CHECK(lab.listed().can_lose == 1);
  CHECK(lab.disks.at(1).load().complaints.empty());
}

TEST_CASE("a full disk fails a put and loses nothing, and does not keep a matrix from being removed") {
  DurableLab lab;
  lab.disks.at(3).is_full = true;
  const std::shared_ptr<Stored> old = lab.stored;
  test::check_mentions(test::message_of<ClusterError>([&] { lab.put_a(); }), {"n3 at", "No space", "stays"});
  lab.run_for(1s);
  lab.up();
  CHECK(lab.has_the_bits());
  lab.remove_a();
  CHECK(lab.disks.at(3).files.empty());
}

TEST_CASE("a removal that no disk can record is an error, and is made good when they mend") {
  DurableLab lab({1, 1, 1});
  for (auto& [agent, disk] : lab.disks) disk.is_read_only = true;
  test::check_mentions(test::message_of<ClusterError>([&] { lab.remove_a(); }), {"would undo", "n2 at", "Read-only"});
  test::check_mentions(lab.warnings(), {"'n1' could not save"});
  for (auto& [agent, disk] : lab.disks) disk.is_read_only = false;
  lab.run_for(25s);
  CHECK(lab.warnings().empty());
  for (const auto& [agent, disk] : lab.disks) CHECK(disk.files.size() == 1);
  lab.up();
  CHECK(lab.call(lab.sink, list).empty());
}

TEST_CASE("full disks need no record of a removal, unless an absent node still has the matrix") {
  DurableLab lab({1, 1, 1});
  for (auto& [agent, disk] : lab.disks) disk.is_full = true;
  SUBCASE("all answer") {
    lab.remove_a();
    lab.up();
    CHECK(lab.call(lab.sink, list).empty());
  }
  SUBCASE("one is absent") {
    lab.crash(2);
    test::check_mentions(test::message_of<ClusterError>([&] { lab.remove_a(); }), {"would undo", "n1 at", "No space"});
  }
}

TEST_CASE("a disk that hangs fails a put in good time, and repair and removal go round it") {
  DurableLab lab;
  lab.disks.at(2).latency = 10000h;
  const Duration started = lab.now();
  test::check_mentions(test::message_of<ClusterError>([&] { lab.put_a(); }), {"n2 at", "has not answered", "stays"});
  CHECK(lab.now() - started < 35s);
  test::check_mentions(lab.warnings(), {"'n2' could not save"});
  lab.crash(4);
  CHECK(lab.comes_to_lose(1, 20s));
  lab.stored_product();
  const Duration removing = lab.now();
  lab.remove_a();
  CHECK(lab.now() - removing < 3s);
}

TEST_CASE("blocks whose entries are gone wait for the last node that knows them") {
  DurableLab lab({1, 1, 1});
  for (const std::size_t agent : lab.everyone_but()) lab.crash(agent);
  for (const std::size_t agent : {0U, 1U}) {
    lab.disks.at(agent).files.erase(lab.file_of(agent, ".entry"));
    lab.start(agent);
  }
  lab.run_for(5min);
  lab.start(2);
  lab.run_for(5s);
  CHECK(lab.listed().can_lose == 1);
  CHECK(lab.revision() == Stamp{});
}

TEST_CASE("what is written through the first agent to boot outranks what the others wrote without it") {
  DurableLab lab({1, 1, 1});
  lab.crash(0);
  for (int count = 0; count < 5; ++count) lab.put_a();
  for (const std::size_t agent : {1U, 2U}) lab.crash(agent);
  lab.run_for(10s);
  lab.start(0);
  lab.sink = lab.add_sink(1);
  lab.remove_a();
  for (const std::size_t agent : {1U, 2U}) lab.start(agent);
  lab.run_for(5s);
  CHECK(lab.call(lab.sink, list).empty());
}

TEST_CASE("newcomers get their share even if matrices are never repaired") {
  DurableLab lab({1, 1, 1});
  lab.maintenance = {.tolerate = 1, .repair_after = {}, .rebalance_after = 2s};
  lab.up();
  for (const std::size_t agent : {1U, 2U}) lab.crash(agent);
  lab.put_a();
  for (const std::size_t agent : {1U, 2U}) lab.start(agent);
  CHECK(lab.comes_to_lose(1, 15s));
}

TEST_CASE("a newcomer that cannot be a holder does not hide a straggler") {
  DurableLab lab({1, 1, 1, 1, 1});
  for (sim::Machine& machine : lab.machines) machine.is_pinned = false;
  lab.up();
  lab.crash(4);
  lab.put_a();
  lab.disks.at(4).is_full = true;
  lab.start(4);
  lab.run_for(20min);
  REQUIRE(lab.revision() == Stamp{});
  lab.machines[1].speed /= 4;
  for (const Duration end = lab.now() + 30s; lab.now() < end;) lab.stored_product();
  CHECK(lab.revision() != Stamp{});
}

TEST_CASE("two sides of a partition that both repaired agree on one layout afterwards") {
  DurableLab lab({1, 1, 1, 1}, 3);
  lab.separate({0, 1});
  lab.machines.at(0).speed *= 2;
  lab.wipe(1);
  lab.wipe(3);
  lab.run_for(20s);
  REQUIRE(lab.revision(0) != Stamp{});
  REQUIRE(lab.revision(2) != Stamp{});
  REQUIRE(lab.revision(0) != lab.revision(2));
  lab.unblock_all();
  CHECK(lab.comes_to_lose(3, 20s));
  for (const std::size_t agent : lab.everyone_but()) CHECK(lab.revision(agent) == lab.revision(0));
  CHECK(lab.has_the_bits());  // they are plain copies
}

TEST_CASE("rebalancing follows a lasting change of speeds by itself, and noise moves nothing") {
  DurableLab lab({1, 1, 1, 1, 2, 2, 4, 4});
  for (sim::Machine& machine : lab.machines) machine.is_pinned = false;
  lab.up();
  const std::vector<sim::Machine> usual = lab.machines;
  for (int product = 0; product < 60; ++product) {
    for (const std::size_t agent : lab.everyone_but())
      lab.machines[agent].speed =
          usual[agent].speed * (agent == 7 && product % 10 < 3 ? 0.3 : lab.random.uniform(0.9, 1.1));
    lab.stored_product();
  }
  CHECK(lab.revision() == Stamp{});

  lab.machines = usual;
  std::swap(lab.machines[0].speed, lab.machines[7].speed);
  lab.stored_product();
  CHECK(lab.stored_seconds() > 1.15);
  for (int product = 0; product < 25; ++product) lab.stored_product();
  CHECK(lab.stored_seconds() < 1.06);
  CHECK_FALSE(lab.listed().rebuilt);
  CHECK(lab.has_the_bits());
}

TEST_CASE("a newcomer gets its share unasked, and asking then moves nothing") {
  DurableLab lab;
  lab.crash(4);
  lab.put_a();
  lab.start(4);
  lab.run_for(10s);
  CHECK(real(lab.stored_product().report.agents[4].rows_computed) ==
        doctest::Approx(DurableLab::rows / 5.0).epsilon(0.06));
  CHECK(lab.rebalanced().blocks_moved == 0);
}

TEST_CASE("a repair needs room only for what moves, and no block passes through a sink") {
  DurableLab lab(std::vector<double>(12, 1), 1, 14 * kibibyte);
  CHECK_THROWS_AS(lab.put_a(), ClusterError);  // it does not fit twice
  std::size_t to_sinks = 0;
  lab.on_send = [&](std::size_t /*from*/, std::size_t to, const Message& message) {
    to_sinks += to >= lab.agents() ? message.payload.size() : 0;
  };
  lab.crash(5);
  CHECK(lab.comes_to_lose(1, 20s));
  CHECK(to_sinks == 0);
}

TEST_CASE("a matrix is repaired even if only one of its two parts would gain") {
  DurableLab lab({1, 1, 1}, 2);
  lab.call(lab.sink, [&, name = std::string("A")](Session& session) {
    return put(session, name, lab.a.view(), {.with_transpose = true});
  });
  lab.run_for(1s);
  lab.crash(1);
  lab.crash(2);
  lab.disks.at(1).files.erase(lab.file_of(1, ".blocks"));
  lab.start(1);
  REQUIRE(lab.listed().can_lose == 0);
  CHECK(lab.comes_to_lose(1, 10s));
}

TEST_CASE("a lone holder does not make itself the only one") {
  DurableLab lab({1, 1});
  lab.crash(1);
  lab.run_for(30s);
  test::check_mentions(test::message_of<ClusterError>([&] { lab.rebalanced(); }), {"no parity", "bring back"});
  lab.start(1);
  lab.run_for(2s);
  CHECK(lab.revision() == Stamp{});
  CHECK(lab.listed().can_lose == 1);
}

TEST_CASE("a repair is seen while it runs, and goes slower for the sake of products") {
  std::array<Duration, 2> took{};
  for (const bool has_products : {false, true}) {
    DurableLab lab;
    lab.network.delay = 10ms;
    for (sim::Machine& machine : lab.machines) machine.speed /= 30;
    if (has_products) lab.begin_stored_product();
    lab.sink = lab.add_sink(1);
    lab.crash(4);
    REQUIRE(lab.run_until([&] { return lab.agent(1)->jobs().fraction_moved(lab.stored->front()).has_value(); }, 20s));
    const Duration started = lab.now();
    REQUIRE(lab.run_until([&] { return lab.revision() != Stamp{}; }, 20s));
    took.at(has_products ? 1 : 0) = lab.now() - started;
    lab.network.delay = 100ms;
    lab.wipe(2);
    REQUIRE(lab.run_until([&] { return lab.agent(2)->jobs().size() > 0; }, 20s));
    CHECK(lab.listed().state == MatrixState::repairing);
  }
  CHECK(took[1] > took[0] * 3 / 2);
}

}  // namespace prorata
