// Stories of products too large for one link or for the memory, on a simulated cluster.

#include <algorithm>

#include "compute/placement/grid.hpp"
#include "prorata/error.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/store/put.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"

namespace prorata {
namespace {

constexpr std::size_t piece_bytes = 16 * kibibyte;

class Works : public test::Stage {
 public:
  Works(const std::vector<double>& speeds, std::size_t rows, std::size_t depth, std::size_t columns,
        std::size_t memory = 64 * mebibyte)
      : Stage(speeds),
        a(test::random_matrix(random, Precision::float64, rows, depth)),
        x(test::random_matrix(random, Precision::float64, depth, columns)) {
    network.delay = 100us;
    for (sim::Machine& machine : machines) machine.memory = memory;
    up();
    connect(Relaying::if_it_pays);
    on_send = [this](std::size_t from, std::size_t to, const Message& message) {
      sent[from] += real(message.payload.size()) / real(bytes_of(x).size());
      received[to] += real(message.payload.size()) / real(bytes_of(x).size());
    };
  }

  void connect(Relaying relaying) {
    sink = add_sink(
        {.nodes = {}, .tolerate = 1, .piece_bytes = piece_bytes, .relaying = relaying, .measures_links = true});
  }
  void shape_links(double speed) {
    for (std::size_t process = 0; process < processes(); ++process) link_speeds[process] = speed;
  }
  void put_a() {
    stored = call(sink, [&](Session& session) { return put(session, "A", a.view(), {}); });
  }

  // Checked; sets the figures below.
  Report product() {
    sent.clear();
    received.clear();
    const Duration started = now();
    const Product done = call(sink, [&](Session& session) {
      return stored ? multiply(session, *stored, x.view()) : multiply(session, a.view(), x.view());
    });
    seconds = to_seconds(now() - started);
    CHECK(test::scaled_error(done.matrix, a.view(), x.view()) <= 256);
    return done.report;
  }

  Random random{1};
  Matrix a;
  Matrix x;
  std::size_t sink = 0;
  std::shared_ptr<Stored> stored;
  std::map<std::size_t, double> sent;  // this and the next: by process, in multiples of X
  std::map<std::size_t, double> received;
  double seconds = 0;
};

std::vector<double> eight(double unit, bool are_equal = true) {
  std::vector<double> speeds{1, 1, 1, 1, 2, 2, 4, 4};
  for (double& speed : speeds) speed = unit * (are_equal ? 1 : speed);
  return speeds;
}

}  // namespace

TEST_CASE("over slow links X is relayed, so that the sink sends it about once; over fast ones it is not") {
  Works works(eight(1e9), 32, 2048, 32);
  works.put_a();
  works.product();
  CHECK(works.sent[works.sink] > 7);

  works.connect(Relaying::off);
  works.shape_links(1e6);
  works.product();
  const double direct = works.seconds;
  works.connect(Relaying::if_it_pays);
  works.shape_links(1e6);
  works.product();
  CHECK(works.sent[works.sink] < 1.3);
  CHECK(works.seconds < direct / 4);

  works.connect(Relaying::if_it_pays);  // whose own link is fast enough for all
  works.link_speeds.erase(0);
  works.product();
  CHECK(works.sent[works.sink] > 6);
}

TEST_CASE("a slow link is a leaf, and only the agent behind a relay that stops turns to the sink") {
  Works works(eight(1e9), 32, 2048, 32);
  works.put_a();
  works.connect(Relaying::if_it_pays);
  works.shape_links(1e6);
  SUBCASE("slow") {
    works.link_speeds[7] = 2e5;
    works.product();
    CHECK(works.sent[7] < 0.05);
    CHECK(works.sent[works.sink] < 1.3);
  }
  SUBCASE("frozen") {
    works.product();
    works.at(200ms, [&] { works.set_paused(5, true); });
    works.product();
    CHECK(works.sent[works.sink] < 2);
    CHECK(works.seconds < 1.8);
  }
}

TEST_CASE("a relay that lacks the job is passed over, however slow its link was thought to be") {
  Works works(eight(1e9), 32, 2048, 32);
  works.put_a();
  works.connect(Relaying::if_it_pays);
  works.shape_links(2e3);
  works.product();
  works.link_speeds.clear();
  works.maintenance = {.tolerate = 1, .repair_after = {}, .rebalance_after = {}};
  works.crash(3);
  works.start(3);
  REQUIRE(works.settles(works.everyone_but()));
  works.product();
  CHECK(works.seconds < 3);
}

TEST_CASE("a fast machine behind a slow link claims what the link can carry") {
  Works works({1e6, 1e6, 1e6, 1e7}, 4000, 16, 16);  // a row is 512 operations and 128 bytes
  CHECK(works.product().agents[3].share == doctest::Approx(10.0 / 13).epsilon(0.02));
  works.connect(Relaying::if_it_pays);
  works.link_speeds[3] = 2.5e5;
  CHECK(works.product().agents[3].share == doctest::Approx(0.25).epsilon(0.05));
}

TEST_CASE("groups of like claims take panels of X, unless that saves little") {
  const std::vector<double> claims{1 / 16.0, 1 / 16.0, 4 / 16.0, 1 / 16.0, 2 / 16.0, 2 / 16.0, 1 / 16.0, 4 / 16.0};
  const std::vector<Group> groups =
      group_by_claims({.a_bytes = 1, .x_bytes = 1, .columns = 100, .members_min = 2}, claims);
  REQUIRE(groups.size() == 3);
  CHECK(groups[0].members == std::vector<std::size_t>{2, 7});
  CHECK(groups[0].columns == 50);
  CHECK(groups[2].members == std::vector<std::size_t>{0, 1, 3, 6});
  CHECK(group_by_claims({.a_bytes = 5, .x_bytes = 1, .columns = 100, .members_min = 2}, claims).size() == 1);
  CHECK(group_by_claims({.a_bytes = 1, .x_bytes = 1, .columns = 1, .members_min = 1}, claims).size() == 1);
}

TEST_CASE("with two large operands a slow machine gets only its group's columns, and a group that lags is relieved") {
  Works works(eight(work_of(256, 256, 256) / 16 / 4, false), 256, 256, 256);
  const Report report = works.product();
  CHECK(works.seconds < 4 * 1.15);
  CHECK(works.received[0] < 0.7);
  CHECK(report.agents[0].share == doctest::Approx(1 / 16.0).epsilon(0.01));
  CHECK(real(report.agents[7].rows_computed) == doctest::Approx(64).epsilon(0.1));

  works.at(100ms, [&] { works.crash(7); });
  works.product();
  CHECK(works.seconds < 4 / 0.75 * 1.2);
}

TEST_CASE("operands larger than all agents' memory go in waves and panels, within every budget") {
  constexpr std::size_t memory = 64 * kibibyte;
  Works works({1e7, 1e7, 2e7}, 1000, 100, 150, memory);  // A is four times their memory, and X twice one's
  std::size_t most = 0;
  works.on_step = [&](std::size_t agent, const Agent::Effects&) {
    most = std::max(most, works.agent(agent)->jobs().memory_used());
  };
  test::set_element(works.a, 900, 3, infinity);
  CHECK(works.product().warnings.empty());
  works.a = test::random_matrix(works.random, Precision::float64, 40, 100);
  works.put_a();
  works.product();
  CHECK(most <= memory);

  works.stored.reset();
  works.a = test::random_matrix(works.random, Precision::float64, 2, 10'000);
  works.x = test::random_matrix(works.random, Precision::float64, 10'000, 1);
  test::check_mentions(test::message_of<ClusterError>([&] { works.product(); }), {"short", "n0 at"});
}

TEST_CASE("tiles cover a result once, each within the sink's memory") {
  for (const bool is_wide : {false, true}) {
    Works works({1e8, 1e8}, is_wide ? 90 : 400, 50, is_wide ? 400 : 90);
    constexpr std::size_t memory = 100 * kibibyte;
    const Matrix result = zero_matrix(Precision::float64, works.a.rows, works.x.columns);
    std::size_t entries = 0;
    const std::function<void(const Tile&)> take = [&](const Tile& tile) {
      CHECK(tile.values.rows * tile.values.columns * 8 < memory / 8);
      entries += tile.values.rows * tile.values.columns;
      place(result, tile.first_row, tile.first_column, tile.values);
    };
    const Report report = works.call(works.sink, [&](Session& session) {
      return multiply_in_waves(session, works.a.view(), works.x.view(), memory, take);
    });
    CHECK(entries == result.rows * result.columns);
    CHECK(test::scaled_error(result, works.a.view(), works.x.view()) <= 256);
    CHECK(real(report.agents[0].rows_computed + report.agents[1].rows_computed) ==
          doctest::Approx(real(result.rows)).epsilon(0.15));
  }
}

}  // namespace prorata
