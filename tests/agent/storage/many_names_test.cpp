#include <doctest/doctest.h>

#include "base/limits.hpp"
#include "prorata/error.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/lab.hpp"

namespace prorata {
namespace {

void put_many(test::Lab& lab, std::size_t sink, const std::string& prefix, int count) {
  const Matrix small = test::random_matrix(lab.random, Precision::float64, 8, 2);
  for (int number = 0; number < count; ++number)
    lab.call(sink, [&](Session& session) { return put(session, prefix + std::to_string(number), small.view(), {}); });
}

}  // namespace

TEST_CASE("an agent that has missed one entry of many is sent only a few") {
  test::Lab lab({1, 1, 1});
  put_many(lab, lab.sink, "m", 150);
  for (const std::size_t from : {std::size_t{0}, std::size_t{1}, lab.sink}) lab.set_blocked(from, 2, true);
  lab.call(lab.sink, [](Session& session) { return remove(session, "m7"); });
  lab.unblock_all();
  REQUIRE(lab.agent(2)->store().digest() != lab.agent(0)->store().digest());

  std::size_t entries = 0;
  lab.on_send = [&](std::size_t, std::size_t, const Message& message) {
    if (const auto* update = std::get_if<CatalogUpdate>(&message.body)) entries += update->entries.size();
  };
  lab.run_for(3s);
  CHECK(lab.agent(2)->store().digest() == lab.agent(0)->store().digest());
  CHECK(entries <= 20);
}

TEST_CASE("a name beyond the limit is refused, while the others can be replaced and removed") {
  test::Lab lab({1}, 0);
  put_many(lab, lab.sink, "m", limits::stored_names);
  test::check_mentions(test::message_of<ClusterError>([&] { put_many(lab, lab.sink, "more", 1); }),
                       {"already stores 1024", "remove some"});
  put_many(lab, lab.sink, "m", 1);
  lab.call(lab.sink, [](Session& session) { return remove(session, "m7"); });
  put_many(lab, lab.sink, "more", 1);
  CHECK(lab.call(lab.sink, list).size() == limits::stored_names);
}

TEST_CASE("repairs run several at a time, and begin with the matrices that can lose least") {
  test::Lab lab({1, 1, 1, 1, 1});
  lab.restart_with_maintenance();
  put_many(lab, lab.add_sink(2), "a-safer", 20);
  put_many(lab, lab.sink, "b-endangered", 20);
  std::vector<std::string> repaired;
  std::size_t most_at_once = 0;
  lab.on_step = [&](std::size_t agent, const Agent::Effects& effects) {
    most_at_once = std::max(most_at_once, lab.agent(agent)->jobs().size());
    for (const LogLine& line : effects.log) {
      if (line.text.starts_with("looking into repairing '")) repaired.push_back(line.text.substr(24, 1));
    }
  };
  lab.crash(4);
  REQUIRE(lab.run_until([&] { return repaired.size() == 40; }, 20s));
  CHECK(std::ranges::count(std::span(repaired).first(20), "b") == 20);
  CHECK(most_at_once > 2);
  CHECK(most_at_once <= Maintenance::matrices_at_once);
}

}  // namespace prorata
