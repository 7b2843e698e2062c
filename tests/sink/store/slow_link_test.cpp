#include <doctest/doctest.h>

#include "sink/catalog/rebalance.hpp"
#include "sink/store/append.hpp"
#include "sink/store/merge.hpp"
#include "tests/support/lab.hpp"

namespace prorata {
namespace {

// Links of 1 MB/s, and a matrix of 1 MiB.
class LinkedLab : public test::Lab {
 public:
  LinkedLab() : Lab(std::vector<double>(6, 1)) {
    a = test::random_matrix(random, Precision::float64, 4096, 32);
    for (const std::size_t agent : everyone_but()) link_speeds[agent] = 1e6;
    reconnect();
  }

  void reconnect() {
    sink = add_sink({.nodes = {}, .tolerate = 1, .piece_bytes = 16 * kibibyte, .measures_links = true});
    link_speeds[sink] = 1e6;
  }
  void slow_down_a_link() {
    link_speeds[0] = 1e4;
    reconnect();
  }
  double seconds_of(const std::function<void()>& action) {
    const Duration started = now();
    action();
    return to_seconds(now() - started);
  }
  Product fetch() {
    return call(sink, [&](Session& session) { return get(session, *stored); });
  }
  [[nodiscard]] double share_behind_slow_link() {
    return call(sink, [](Session& session) { return open(session, "A"); })->front().parts.front().shares.front();
  }
};

}  // namespace

TEST_CASE("an agent behind a slow link gets little of a stored matrix, and the agents do not give it more later") {
  LinkedLab lab;
  lab.restart_with_maintenance();
  const double usual = lab.seconds_of([&] { lab.put_a(); });
  CHECK(lab.share_behind_slow_link() == doctest::Approx(1.0 / 6).epsilon(0.01));
  lab.slow_down_a_link();
  CHECK(lab.seconds_of([&] { lab.put_a(); }) < 1.5 * usual);
  CHECK(lab.seconds_of([&] { CHECK(bytes_of(lab.fetch().matrix).text() == bytes_of(lab.a).text()); }) < 1.5 * usual);
  lab.run_for(40s);
  CHECK(lab.share_behind_slow_link() < 0.01);

  lab.link_speeds[0] = 1e6;
  lab.reconnect();
  lab.call(lab.sink, [](Session& session) { return rebalance(session, "A", 1); });
  CHECK(lab.share_behind_slow_link() == doctest::Approx(1.0 / 6).epsilon(0.01));
}

TEST_CASE("a read goes round a holder whose link has become slow, and says so") {
  LinkedLab lab;
  lab.put_a();
  const double usual = lab.seconds_of([&] { CHECK(lab.fetch().report.warnings.empty()); });
  lab.slow_down_a_link();
  Product fetched;
  CHECK(lab.seconds_of([&] { fetched = lab.fetch(); }) < 2.5 * usual);
  CHECK(fetched.report.agents[0].rows_computed == 0);
  CHECK(fetched.report.warnings.at(0).starts_with("'n0' is behind a slow link"));
  double worst = 0;
  for (std::size_t i = 0; i < lab.a.rows * lab.a.columns; ++i)
    worst = std::max(worst, std::abs(fetched.matrix.elements<double>()[i] - lab.a.elements<double>()[i]));
  CHECK(worst < 1e-13);
}

TEST_CASE("a merge reads exact rows even over a slow link, since what it reads is stored for good") {
  LinkedLab lab;
  lab.put_a();
  std::optional<MatrixPiece> piece = MatrixPiece{.values = lab.a.view()};
  const NextPiece next = [&] { return std::exchange(piece, std::nullopt); };
  lab.call(lab.sink, [&](Session& session) { return append(session, *lab.stored, next, lab.a.rows); });
  lab.slow_down_a_link();
  const MatrixInfo merged = lab.call(lab.sink, [](Session& session) { return merge_segments(session, "A"); });
  CHECK(merged.segments == 1);
  CHECK_FALSE(merged.rebuilt);
}

TEST_CASE("a short product whose results crawl over a slow link is not computed twice") {
  LinkedLab lab;
  for (sim::Machine& machine : lab.machines) machine.speed = machine.believed_speed = 1e9;
  lab.up();
  lab.sink = lab.add_sink(0);
  lab.x = test::random_matrix(lab.random, Precision::float64, lab.a.columns, 1);
  lab.put_a();
  lab.link_speeds[0] = 5e3;  // over a second for its results
  std::size_t batches = 0;
  lab.on_batch = [&](std::size_t, const Batch&) { ++batches; };
  CHECK(lab.stored_seconds() > 1);
  CHECK(batches == 6);
}

}  // namespace prorata
