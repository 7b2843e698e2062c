// Stories of products of two stored matrices, on a simulated cluster.

#include "sink/summa/summa.hpp"

#include <limits>

#include "base/text.hpp"
#include "compute/coding/summa_check.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/runtime/open_job.hpp"
#include "sink/store/put.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"

namespace prorata {
namespace {

// Equal machines, with operands whose product takes about ten seconds.
class Mill : public test::Stage {
 public:
  static constexpr std::size_t side = 288;

  explicit Mill(std::size_t count = 6, std::size_t tolerate = 1, std::size_t memory = 64 * mebibyte,
                OverlayKind overlay = OverlayKind::exponential)
      : Stage(std::vector<double>(count, work_of(side, side, side) / 8 / real(count)), overlay),
        sink(add_sink(tolerate, 4096)) {
    network.delay = 200us;
    for (sim::Machine& machine : machines) machine.memory = memory;
    up();
  }

  std::shared_ptr<Stored> stored(const std::string& name, const Matrix& matrix, bool with_transpose = false) {
    return call(
        sink, [&](Session& session) { return put(session, name, matrix.view(), {.with_transpose = with_transpose}); });
  }
  void put_both() {
    left = stored("A", a);
    right = stored("B", b);
  }
  NewMatrix times(StoredOperand first, StoredOperand second, const std::string& name = "C") {
    return call(sink, [&](Session& session) { return multiply(session, first, second, name); });
  }
  Matrix fetched(Stored& matrix) {
    return call(sink, [&](Session& session) { return get(session, matrix); }).matrix;
  }

  void rebalance_both_at(Duration time) {
    at(time, [this, other = add_sink(1)] {
      for (std::size_t i = 0; i < 2; ++i) {
        submit(other, [this, i](Session& session) {
          return keep(rebalance(session, i == 0 ? "A" : "B", 1), rebalanced.at(i));
        });
      }
    });
  }

  // Checked; sets `seconds`.
  NewMatrix product() {
    const Duration started = now();
    NewMatrix made = times({*left}, {*right});
    seconds = to_seconds(now() - started);
    const auto watch = std::exchange(on_send, nullptr);
    CHECK(test::error_beside_all_of_b(fetched(*made.stored), a.view(), b.view()) <= 64);
    on_send = watch;
    return made;
  }

  Random random{1};
  Matrix a = test::random_matrix(random, Precision::float64, side, side);
  Matrix b = test::random_matrix(random, Precision::float64, side, side);
  std::size_t sink;
  std::shared_ptr<Stored> left;
  std::shared_ptr<Stored> right;
  std::array<std::optional<Rebalanced>, 2> rebalanced;
  double seconds = 0;
};

}  // namespace

TEST_CASE("a word from before a holder was done, which arrives after it, does not undo that") {
  Mill mill(3);
  const Layout layout{.rows = 1, .block_rows = 1, .code = {.k = 1, .r = 0}, .holders = 1, .holder_of = {0}};
  mill.call(mill.sink, [&](Session& session) -> Task<void> {
    const std::vector<NodeId> nodes(1);
    OpenJob job(session, {Holders::at(session, layout, nodes), {}});
    const auto is_done_after = [&](std::uint64_t incarnation, std::uint64_t sequence, bool is_done) {
      const JobStatus status{.job = job.id(), .sequence = sequence, .is_done = is_done};
      job.take({.node = 0, .message = {.sender = {"n0", incarnation}, .clock = 0, .body = status, .payload = {}}});
      return job.is_done(0);
    };
    CHECK(is_done_after(1, 8, true));
    CHECK(is_done_after(1, 7, false));
    CHECK_FALSE(is_done_after(2, 1, false));
    co_return;
  });
}

TEST_CASE("B goes round the ring, no agent holds all of it, and no matrix passes through the sink") {
  constexpr std::size_t matrix_bytes = Mill::side * Mill::side * 8;
  Mill mill(8, 1, matrix_bytes * 9 / 10);
  mill.put_both();
  std::map<Content, std::size_t> between_agents;
  std::size_t through_sink = 0;
  mill.on_send = [&](std::size_t from, std::size_t to, const Message& message) {
    if (const auto* pieces = std::get_if<Pieces>(&message.body))
      between_agents[pieces->content] += message.payload.size();
    if (from == mill.sink || to == mill.sink) through_sink += message.payload.size();
  };
  const NewMatrix made = mill.product();
  CHECK(made.report.rows_rebuilt == 0);
  CHECK(made.stored->info.can_lose == 1);
  CHECK(through_sink < Mill::side * probe_count * 8 * 8 * 6);  // a few sets of probes for each agent
  CHECK(between_agents[Content::summa_panels] > 6 * matrix_bytes);
  CHECK(between_agents[Content::stored_blocks] < matrix_bytes * 3 / 2);

  mill.crash(2);  // C's parity was computed, not encoded
  CHECK(test::error_beside_all_of_b(mill.fetched(*made.stored), mill.a.view(), mill.b.view()) <= 64);
}

TEST_CASE("a dead, frozen or slow agent does not hold the ring up, and its blocks are recovered") {
  Mill mill;
  mill.put_both();
  mill.product();
  const double undisturbed = mill.seconds;
  const Duration half_way = from_seconds(undisturbed / 2);
  SUBCASE("dead") {
    mill.at(half_way, [&] { mill.crash(3); });
  }
  SUBCASE("frozen") {
    mill.at(half_way, [&] { mill.set_paused(3, true); });
  }
  SUBCASE("slow") { mill.machines[3].speed /= 5; }
  SUBCASE("behind a slow link") { mill.link_speeds[3] = 2e4; }
  std::size_t jobs = 0;
  mill.on_send = [&](std::size_t /*from*/, std::size_t to, const Message& message) {
    const auto* open = std::get_if<Open>(&message.body);
    jobs += to == 0 && open != nullptr && std::holds_alternative<SummaSpec>(open->spec) ? 1U : 0U;
  };
  const NewMatrix made = mill.product();
  CHECK(jobs == 1);
  CHECK(made.report.rows_rebuilt > 0);
  CHECK(made.stored->info.can_lose == 1);
  if (mill.link_speeds.empty()) CHECK(mill.seconds < 1.15 * undisturbed);
}

TEST_CASE("agents that reach each other pass blocks on even while they are in different views") {
  Mill mill(4, 2, 64 * mebibyte, OverlayKind::ring);
  mill.put_both();
  const auto cut_off = [&](std::size_t agent, bool is_cut_off) {
    for (const std::size_t other : {std::size_t{0}, std::size_t{1}, mill.sink}) {
      mill.set_blocked(agent, other, is_cut_off);
      mill.set_blocked(other, agent, is_cut_off);
    }
  };
  cut_off(2, true);
  cut_off(3, true);
  REQUIRE(mill.settles({0, 1}, 10s));
  REQUIRE(mill.settles({2, 3}, 10s));
  cut_off(2, false);  // its view cannot merge with the other, since 3 reaches only 2
  CHECK(mill.product().stored != nullptr);
  CHECK(mill.seconds < 30);
  CHECK_FALSE(mill.agent(0)->view().find("n2").has_value());
}

TEST_CASE("an agent that gets a stored product wrong is named and left out; two are an error") {
  Mill mill;
  mill.put_both();
  std::set<std::size_t> liars{4};
  mill.on_batch = [&](std::size_t agent, const Batch& batch) {
    if (liars.contains(agent) && batch.panel && batch.panel->first_row == 0)
      test::set_element(batch.result, 0, 0, element_at(batch.result.view(), 0, 0) + 1e-8);
  };
  CHECK(mill.product().report.faulty == std::vector<std::string>{"n4"});
  liars.insert(1);
  test::check_mentions(test::message_of<ClusterError>([&] { mill.product(); }), {"failed its check"});
}

TEST_CASE("a wrong agent is survived even if the operand gets a new layout as the ring starts") {
  Mill mill;
  mill.put_both();
  mill.on_batch = [](std::size_t agent, const Batch& batch) {
    if (agent == 4 && batch.panel) test::set_element(batch.result, 0, 0, 1e6);
  };
  mill.crash(1);
  mill.start(1);
  mill.rebalance_both_at(3s);
  CHECK(mill.product().report.faulty == std::vector<std::string>{"n4"});
}

TEST_CASE("a stored product that loses too many agents fails, and leaves nothing") {
  Mill mill;
  mill.put_both();
  for (const std::size_t lost : {1U, 2U}) mill.at(3s, [&mill, lost] { mill.crash(lost); });
  test::check_mentions(test::message_of<ClusterError>([&] { mill.product(); }),
                       {"nothing was stored", "n1 at", "n2 at"});
  CHECK(mill.call(mill.sink, list).size() == 2);
  CHECK(mill.agent(0)->jobs().size() == 0);
}

TEST_CASE("a stored product outlives its sink's suspension, even if the agents finish and give up meanwhile") {
  for (const double fraction : {0.2, 0.8, 0.95}) {
    Mill mill;
    mill.put_both();
    mill.product();
    const Duration pause = from_seconds(fraction * mill.seconds);
    mill.at(pause, [&] { mill.set_paused(mill.sink, true); });
    mill.at(pause + 9s, [&] { mill.set_paused(mill.sink, false); });
    CHECK(mill.product().stored->info.can_lose == 1);
  }
}

TEST_CASE("a stored product that does not fit says so") {
  Mill mill(3, 1, mebibyte);
  mill.put_both();
  test::check_mentions(test::message_of<ClusterError>([&] { mill.product(); }),
                       {"'A' times 'B' does not fit", "raise their 'memory'", "n0 at"});
}

TEST_CASE("rows of a stored product that rounding may swamp are warned of") {
  Mill mill;
  mill.a = zero_matrix(Precision::float64, Mill::side, Mill::side);
  for (std::size_t row = 1; row < Mill::side; ++row) test::set_element(mill.a, row, row, 1);
  mill.put_both();
  CHECK(mill.product().report.warnings.empty());
  for (std::size_t i = 0; i < 3 * Mill::side; ++i) mill.b.elements<double>()[i] *= 1e-10;
  mill.put_both();
  test::check_mentions(join(mill.product().report.warnings), {"has 2 rows so small"});
}

TEST_CASE("a stored product goes on while its operands are rebalanced") {
  Mill mill;
  mill.crash(5);
  mill.put_both();
  mill.start(5);
  mill.rebalance_both_at(3s);
  mill.product();
  CHECK(mill.rebalanced[1].value_or(Rebalanced{}).blocks_moved > 0);
}

TEST_CASE("a product can be an operand at once, again and again, without fading or blinding the check") {
  Mill mill(4);
  constexpr std::size_t size = 40;
  const Matrix step = test::random_matrix(mill.random, Precision::float32, size, size);
  for (std::size_t i = 0; i < size * size; ++i) step.elements<float>()[i] /= std::sqrt(float{size});
  mill.right = mill.stored("step", step);
  std::shared_ptr<Stored> power = mill.right;
  for (int count = 0; count < 40; ++count) {
    const Matrix before = mill.fetched(*power);
    power = mill.times({*power}, {*mill.right}, "power").stored;
    REQUIRE(test::error_beside_all_of_b(mill.fetched(*power), before.view(), step.view()) <= 64);
  }
  mill.on_batch = [](std::size_t agent, const Batch& batch) {
    if (agent == 1) test::set_element(batch.result, 0, 0, 5);
  };
  const Matrix x = test::random_matrix(mill.random, Precision::float32, size, 1);
  CHECK(mill.call(mill.sink, [&](Session& session) { return multiply(session, *power, x.view()); })
            .report.faulty.size() == 1);
}

TEST_CASE("stored products of transposes, of wild scales, of zeros and of nothing") {
  Mill mill(11, 3);
  const Matrix a = test::random_matrix(mill.random, Precision::float64, 70, 30, 60);
  const std::shared_ptr<Stored> both = mill.stored("A", a, true);
  CHECK(test::error_beside_all_of_b(mill.fetched(*mill.times({*both, true}, {*both}).stored), a.view().transposed(),
                                    a.view()) <= 64);
  CHECK(test::error_beside_all_of_b(mill.fetched(*mill.times({*both}, {*both, true}).stored), a.view(),
                                    a.view().transposed()) <= 64);
  CHECK_THROWS_AS(mill.times({*both}, {*both}), InputError);

  const Matrix zeros = zero_matrix(Precision::float64, 30, 2);
  CHECK(test::error_beside_all_of_b(mill.fetched(*mill.times({*both}, {*mill.stored("0", zeros)}).stored), a.view(),
                                    zeros.view()) == 0);
  const NewMatrix of_nothing = mill.times({*mill.stored("tall", zero_matrix(Precision::float64, 3, 0))},
                                          {*mill.stored("wide", zero_matrix(Precision::float64, 0, 2))});
  CHECK(element_at(mill.fetched(*of_nothing.stored).view(), 2, 1) == 0);

  test::set_element(zeros, 3, 1, std::numeric_limits<double>::quiet_NaN());
  const std::shared_ptr<Stored> spoilt = mill.stored("spoilt", zeros);
  test::check_mentions(test::message_of<InputError>([&] { mill.times({*both}, {*spoilt}); }),
                       {"'spoilt'", "not finite"});
}

}  // namespace prorata
