#include <algorithm>

#include "base/table.hpp"
#include "sink/multiply/one_shot.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"
#include "tools/monitor/observer.hpp"
#include "tools/monitor/screen.hpp"

namespace prorata::monitor {
namespace {

class Watched : public test::Stage {
 public:
  using Stage::Stage;

  Picture picture(std::optional<std::uint64_t> reopen = {}) {
    return observer.take(call(monitor_, [&](Session& session) { return look(session, reopen); }), to_seconds(now()));
  }

  Observer observer;

 private:
  std::size_t monitor_ = add_sink(0);
};

std::string text_of(const Screen& screen) {
  std::string text;
  for (const Line& line : screen.lines) text += line.text + '\n';
  return text;
}

}  // namespace

TEST_CASE("the picture shows the ratios closing in, and a new agreement only on request") {
  Watched stage({1e6, 2e6, 3e6, 4e6, 5e6});
  stage.up();
  stage.run_for(3s);
  const Picture picture = stage.picture();
  CHECK(picture.agents[0].links.at(0).round_trip() == doctest::Approx(2.1e-3).epsilon(1e-4));
  const AgreementPicture& standing = picture.agreements.at(0);
  REQUIRE(standing.curves.size() == 5);
  CHECK(standing.settled);
  CHECK(standing.spread.front().value > 1);
  CHECK(standing.spread.back().value < standing_tolerance);
  for (const Curve& curve : standing.curves)
    CHECK(curve.points.back().value == doctest::Approx(1).epsilon(standing_tolerance));

  CHECK(stage.picture().agreements.at(0).id == standing.id);
  const std::optional<std::uint64_t> pass = stage.observer.settled_pass();
  for (int repeat = 0; repeat < 2; ++repeat) {
    stage.picture(pass);
    stage.run_for(1s);
  }
  CHECK(stage.agent(0)->status().pass == pass.value_or(99) + 1);
}

TEST_CASE("an agent that dies in mid-job keeps its lane, with its rebuilt blocks") {
  Watched stage({1e5, 1e5, 1e5, 1e5});
  stage.up();
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 2000, 20);
  const Matrix x = test::random_matrix(random, Precision::float64, 20, 16);
  const std::size_t sink = stage.add_sink(1);
  std::optional<Product> product;
  stage.submit(sink, [&](Session& session) { return Watched::keep(multiply(session, a.view(), x.view()), product); });
  stage.run_for(1500ms);
  const JobPicture running = stage.picture().jobs.at(0);
  CHECK(running.state == JobState::running);
  CHECK(running.progress == doctest::Approx(0.35).epsilon(0.15));

  stage.crash(2);
  CHECK(stage.picture().agreements.at(0).curves.size() == 4);  // until the rest have agreed again
  REQUIRE(stage.run_until([&] { return product && stage.have_settled({0, 1, 3}); }, 1min));
  const Picture after = stage.picture();
  const JobPicture& job = after.jobs.at(0);
  CHECK(job.state == JobState::done);
  CHECK(job.title == "2000 x 20 by 20 x 16");
  REQUIRE(job.lanes.size() == 4);
  CHECK_FALSE(job.lanes[2].batches.empty());
  CHECK(std::ranges::max_element(job.lanes, {}, &Lane::blocks_rebuilt)->agent == 2);
  CHECK(std::ranges::any_of(job.lanes[0].batches,
                            [](const telemetry::BatchRecord& batch) { return batch.parity_blocks() > 0; }));
  test::check_mentions(text_of(draw_screen(after, {})),
                       {"3 of 4 up, settled", "n2 is down", "3 agents: lost n2", "among 3 agents"});
}

TEST_CASE("the screen keeps within any size, with 200 agents or with none alive") {
  Watched stage({1e6, 1e6, 1e6});
  const Picture dead = stage.picture();
  stage.up();
  Picture crowded = stage.picture();
  crowded.agents.resize(200, crowded.agents.front());
  crowded.agents.back().status.name = std::string(200, 'w');
  for (const Picture& picture : {Picture(), dead, crowded}) {
    for (const std::size_t width : {1U, 39U, 40U, 80U, 250U}) {
      for (std::size_t height = 0; height < 70; ++height) {
        const Screen screen = draw_screen(picture, {.width = width, .height = height, .first_agent = SIZE_MAX});
        REQUIRE(screen.lines.size() == height);
        for (const Line& line : screen.lines) REQUIRE(width_of(line.text) <= width);
      }
    }
  }
  test::check_mentions(text_of(draw_screen(dead, {})), {"0 of 3 up", "prorata up"});
  test::check_mentions(text_of(draw_screen(crowded, {.first_agent = SIZE_MAX})),
                       {"www~", "rtt ms", "-200 of 200", "spread", "events"});
}

}  // namespace prorata::monitor
