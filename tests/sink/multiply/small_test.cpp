#include <doctest/doctest.h>

#include "sink/runtime/call.hpp"
#include "sink/store/append.hpp"
#include "tests/support/lab.hpp"

namespace prorata {
namespace {

using test::Lab;

// Thirty agents, and a sink for which the lab's matrix pays for three holders.
class LargeLab : public Lab {
 public:
  static constexpr double entries_min = rows * depth / 3.0;

  LargeLab() : Lab(std::vector<double>(30, 1)) {
    sink = add_sink({.nodes = {}, .tolerate = 1, .holder_entries_min = entries_min});
    maintenance = {.tolerate = 1, .repair_after = 1s, .rebalance_after = 1s, .holder_entries_min = entries_min};
    start_all();
    REQUIRE(settles(everyone_but(), 10s));
  }

  [[nodiscard]] std::vector<std::string> holders() {
    return call(sink, [](Session& session) { return open(session, "A"); })->front().parts.front().holders;
  }
};

// Counts the messages of some kinds that pass from now on.
template <typename... Kinds>
void count_into(Lab& lab, std::size_t& count) {
  lab.on_send = [&count](std::size_t, std::size_t, const Message& message) {
    if ((std::holds_alternative<Kinds>(message.body) || ...)) ++count;
  };
}

}  // namespace

TEST_CASE("small matrices get one stripe's worth of holders each, and spread over the cluster") {
  LargeLab lab;
  std::set<std::string> used;
  for (int put = 0; put < 12; ++put) {
    lab.put_a();
    const std::vector<std::string> holders = lab.holders();
    CHECK(holders.size() == Code::data_max + 1);
    used.insert(holders.begin(), holders.end());
  }
  CHECK(used.size() >= 27);
  CHECK(lab.stored->caches.begin()->second->manifest.layout.data_count() <= 48);
  lab.stored_product();
}

TEST_CASE("a small matrix stays on its holders, and a repair replaces only the lost one") {
  LargeLab lab;
  lab.put_a();
  std::vector<std::string> before = lab.holders();
  lab.run_for(30s);
  CHECK(lab.holders() == before);

  lab.crash(std::stoul(before.back().substr(1)));
  before.pop_back();
  lab.run_for(10s);
  REQUIRE(lab.comes_to_lose(1, 10s));
  const std::vector<std::string> after = lab.holders();
  CHECK(after.size() == Code::data_max + 1);
  for (const std::string& holder : before) CHECK(std::ranges::count(after, holder) == 1);
  lab.stored_product();
}

TEST_CASE("a small matrix on few holders can be appended to") {
  LargeLab lab;
  lab.put_a();
  for (int times = 0; times < 3; ++times) {
    std::optional<MatrixPiece> piece = MatrixPiece{.values = lab.a.view()};
    const NextPiece next = [&] { return std::exchange(piece, std::nullopt); };
    lab.stored = lab.call(lab.sink, [&](Session& session) { return append(session, *lab.stored, next, Lab::rows); });
  }
  CHECK(lab.listed().rows == 4 * Lab::rows);
}

TEST_CASE("a small one-shot product starts no agreement, and survives the loss of an agent that it counted on") {
  LargeLab lab;
  std::size_t proposals = 0;
  count_into<Propose>(lab, proposals);
  const Report report = lab.one_shot().report;
  CHECK(std::ranges::count_if(report.agents, [](const AgentReport& agent) { return agent.rows_computed > 0; }) <= 9);
  for (std::size_t agent = 2; agent < 25; ++agent) lab.crash(agent);
  lab.one_shot();
  CHECK(proposals == 0);
}

TEST_CASE("a short product in which all are punctual is one message each way, and leaves no job behind") {
  Lab lab(std::vector<double>(8, 1));
  for (sim::Machine& machine : lab.machines) machine.speed = machine.believed_speed = 1e9;
  lab.up();
  lab.put_a();
  lab.run_for(1s);
  std::size_t messages = 0;
  count_into<Open, Receipt, Results, JobStatus, Pull, Close, CallEnd, Refusal>(lab, messages);
  lab.call(lab.sink, [&](Session& session) {
    return as_call(session, {"a product"}, multiply(session, *lab.stored, lab.x.view()));
  });
  for (const std::size_t agent : lab.everyone_but()) CHECK(lab.agent(agent)->jobs().size() == 0);
  lab.run_for(1s);
  CHECK(messages == (2 * 8) + 1);  // one CallEnd carries the summary for monitors

  SUBCASE("and holders that have ended it open it again to cover for a frozen one") {
    lab.set_paused(3, true);
    const Duration started = lab.now();
    CHECK(lab.stored_product().report.rows_rebuilt > 0);
    CHECK(lab.now() - started < 20ms);
  }
}

TEST_CASE("short products pass a long one at the next batch, and cannot starve it") {
  Lab lab({1, 1, 1, 1});
  lab.put_a();
  const Matrix small = test::random_matrix(lab.random, Precision::float64, 48, Lab::depth);
  std::vector<std::pair<std::size_t, std::shared_ptr<Stored>>> others;
  for (int count = 0; count < 4; ++count) {
    const std::size_t sink = lab.add_sink(1);
    others.emplace_back(
        sink, lab.call(sink, [&](Session& session) { return put(session, std::to_string(sink), small.view(), {}); }));
  }
  const auto short_product = [&](std::size_t other) {
    return [&, other](Session& session) { return multiply(session, *others[other].second, lab.x.view()); };
  };
  const Matrix wide = test::random_matrix(lab.random, Precision::float64, Lab::depth, 20);  // twenty seconds
  std::optional<Product> result;
  lab.submit(lab.sink,
             [&](Session& session) { return Lab::keep(multiply(session, *lab.stored, wide.view()), result); });
  const Duration started = lab.now();
  lab.run_for(1s);
  lab.call(others[0].first, short_product(0));
  CHECK(lab.now() - started < 1s + (4 * timing::batch_max));

  std::optional<Product> ignored;
  std::size_t passed = 0;
  while (!result && lab.now() - started < 60s) {
    for (std::size_t other = 0; other < others.size(); ++other) {
      if (lab.is_busy(others[other].first)) continue;
      lab.submit(others[other].first,
                 [&, other](Session& session) { return Lab::keep(short_product(other)(session), ignored); });
      ++passed;
    }
    lab.run_for(2ms);
  }
  CHECK(lab.now() - started < 44s);
  CHECK(passed > 100);
}

}  // namespace prorata
