#include <algorithm>

#include "base/table.hpp"
#include "sink/client/call_titles.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/store/put.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"
#include "tools/monitor/headline.hpp"
#include "tools/monitor/observer.hpp"
#include "tools/monitor/screen.hpp"
#include "tools/monitor/short_names.hpp"

namespace prorata::monitor {
namespace {

class Watched : public test::Stage {
 public:
  using Stage::Stage;

  Picture picture(std::optional<std::uint64_t> reopen = {}) {
    const double time = to_seconds(now());
    return observer.take(
        call(monitor_, [&](Session& session) { return look(session, reopen, observer.known_agents()); }), time);
  }

  std::size_t add_client(std::string name) { return add_sink({.nodes = {}, .tolerate = 1, .client = std::move(name)}); }

  std::shared_ptr<Stored> store(std::size_t sink, const Matrix& a) {
    return call(sink, [&](Session& session) { return as_call(session, {"put @A"}, put(session, "A", a.view(), {})); });
  }

  void multiply_stored(std::size_t sink, Stored& a, const Matrix& x) {
    call(sink, [&](Session& session) {
      return as_call(session, product_call(named(a.info), named(x.view())), multiply(session, a, x.view()));
    });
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
  const std::size_t sink = stage.add_client("eve");
  std::optional<Product> product;
  stage.submit(sink, [&](Session& session) {
    return Watched::keep(
        as_call(session, product_call(named(a.view()), named(x.view())), multiply(session, a.view(), x.view())),
        product);
  });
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
  CHECK(job.lost == std::vector<std::string>{"n2"});
  REQUIRE(job.lanes.size() == 4);
  CHECK_FALSE(job.lanes[2].batches.empty());
  CHECK(std::ranges::max_element(job.lanes, {}, &Lane::blocks_rebuilt)->agent == 2);
  CHECK(std::ranges::any_of(job.lanes[0].batches,
                            [](const telemetry::BatchRecord& batch) { return batch.parity_blocks() > 0; }));
  test::check_mentions(text_of(draw_screen(after, {})),
                       {"3 of 4 up, settled", "n2 is down", "3 agents: lost n2", "among 3 agents"});
}

TEST_CASE("a product in many waves that loses an agent is one job from its start to its end") {
  Watched stage({1e5, 1e5, 1e5, 1e5});
  for (sim::Machine& machine : stage.machines) machine.memory = 128 * kibibyte;
  stage.up();
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 8000, 20);
  const Matrix x = test::random_matrix(random, Precision::float64, 20, 16);
  std::set<Stamp> jobs;
  stage.on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
    if (const auto* open = std::get_if<Open>(&message.body)) jobs.insert(open->receipt.job);
  };
  std::optional<Product> product;
  stage.submit(stage.add_client("eve"), [&](Session& session) {
    return Watched::keep(
        as_call(session, product_call(named(a.view()), named(x.view())), multiply(session, a.view(), x.view())),
        product);
  });
  stage.run_for(500ms);
  double progress = 0;
  for (int look = 0; !product; ++look, stage.run_for(500ms)) {
    if (look == 7) stage.crash(1);
    const std::vector<JobPicture> shown = stage.picture().jobs;
    REQUIRE(shown.size() == 1);
    CHECK((shown.front().state == JobState::running || product.has_value()));
    CHECK(shown.front().progress >= std::exchange(progress, shown.front().progress));
  }
  CHECK(jobs.size() > 3);
  const JobPicture job = stage.picture().jobs.at(0);
  CHECK(job.state == JobState::done);
  CHECK(job.client == "eve");
  CHECK(job.lost == std::vector<std::string>{"n1"});
  CHECK(std::ranges::max_element(job.lanes, {}, &Lane::blocks_rebuilt)->agent == 1);
}

TEST_CASE("a transposed product that plans around a dead agent names it, and the blocks that parity replaced") {
  Watched stage({1e6, 1e6, 1e6});
  stage.up();
  const std::size_t sink = stage.add_client("eve");
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 600, 4);
  const std::shared_ptr<Stored> stored = stage.store(sink, a);
  stage.crash(1);
  for (const char* title : {"first", "second"}) {
    stage.call(sink, [&](Session& session) {
      return as_call(session, {title}, multiply(session, *stored, a.view(), Form::transposed));
    });
  }
  stage.run_for(1s);
  const JobPicture job = stage.picture().jobs.at(0);
  CHECK(job.title == "second");
  CHECK(job.lost == std::vector<std::string>{"n1"});
  const Layout& layout = stored->caches.begin()->second->manifest.layout;
  const auto is_data = [&](BlockId block) { return !layout.is_parity(block); };
  const Lane& lane = *std::ranges::max_element(job.lanes, {}, &Lane::blocks_rebuilt);
  CHECK(lane.agent == 1);
  CHECK(std::cmp_equal(lane.blocks_rebuilt, std::ranges::count_if(layout.blocks_of(HolderId(1)), is_data)));
}

TEST_CASE("a monitor that starts late shows the rates so far, the repeated product once, and what holds it back") {
  Watched stage({1e6, 1e6, 1e6});
  stage.network.delay = 200us;
  stage.up();
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 3000, 20);
  const Matrix x = test::random_matrix(random, Precision::float64, 20, 1);
  const std::size_t sink = stage.add_client("eve");
  const std::shared_ptr<Stored> stored = stage.store(sink, a);
  const double stored_at = to_seconds(stage.now());
  stage.run_for(1min);
  std::size_t products = 0;
  const auto loop = [&](Duration pause) {
    const std::size_t before = products;
    for (const Duration end = stage.now() + 20s; stage.now() < end; ++products, stage.run_for(pause))
      stage.multiply_stored(sink, *stored, x);
    return real(products - before) / 20;
  };
  const double rate = loop(0s);
  const Picture busy = stage.picture();
  CHECK(busy.load.now.products_per_second == doctest::Approx(rate).epsilon(0.05));
  CHECK(busy.load.now.gflops == doctest::Approx(rate * work_of(3000, 20, 1) / 1e9).epsilon(0.1).scale(0));
  CHECK(busy.load.history.at(5).products_per_second == 0);
  CHECK(busy.load.history.back().agents.at(0).value_or(AgentLoad()).bytes_per_second ==
        doctest::Approx(rate * 8000).epsilon(0.2));
  test::check_mentions(busy.load.bottleneck, {"the agents' CPUs"});
  REQUIRE(busy.jobs.size() == 2);
  CHECK(busy.jobs.back().title == "put @A");
  CHECK(busy.jobs.front().count == products);
  CHECK(busy.jobs.front().mean_seconds == doctest::Approx(1 / rate).epsilon(0.05).scale(0));
  for (const EventPicture& event : busy.events) CHECK(event.time <= stored_at + 1);
  test::check_mentions(text_of(draw_screen(busy, {})),
                       {"products/s", "held back by", "times", "for eve", "by client 'eve'"});
  test::check_mentions(text_of(draw_screen(busy, {.shows_history = true})), {"the last 2 min", "traffic", "█"});

  loop(500ms);
  test::check_mentions(stage.picture().load.bottleneck, {"the clients"});
  stage.crash(0);
  stage.start(0);
  stage.run_for(20min);
  const LoadPicture idle = stage.picture().load;
  CHECK(idle.bottleneck.empty());
  CHECK(idle.history.size() == 180);
}

TEST_CASE("a put shows how long it took, and the headline shows the worst that is true") {
  Watched stage({1e6, 1e6, 1e6, 1e6});
  stage.up();
  CHECK(headline_of(stage.picture()).health == Health::good);
  Random random(1);
  const std::size_t sink = stage.add_client("eve");
  stage.link_speeds[sink] = 1e5;
  const Duration started = stage.now();
  stage.store(sink, test::random_matrix(random, Precision::float64, 1000, 20));
  const double seconds = to_seconds(stage.now() - started);
  const JobPicture job = stage.picture().jobs.at(0);
  CHECK(job.state == JobState::done);
  CHECK(job.seconds == doctest::Approx(seconds).epsilon(0.01));

  // Each returns without its blocks, so that all are up and settled.
  for (const auto& [index, expected] : {std::pair(0U, Headline{Health::warning, "'A' is degraded; 4 of 4 up, settled"}),
                                        std::pair(1U, Headline{Health::bad, "'A' is lost; 4 of 4 up, settled"})}) {
    stage.crash(index);
    stage.start(index);
    stage.run_for(30s);
    const Picture picture = stage.picture();
    CHECK(headline_of(picture).text == expected.text);
    CHECK(headline_of(picture).health == expected.health);
    // An agent that catches up does not make the put look recent.
    CHECK(std::ranges::count_if(picture.events, [](const EventPicture& event) {
            return event.text.find("stored 'A'") != std::string::npos;
          }) == 1);
  }
}

TEST_CASE("long names are shortened where they do not differ") {
  using Names = std::vector<std::string>;
  CHECK(short_names(Names{"ada", "workstation-01", "workstation-02"}, 10) == Names{"ada", "work~on-01", "work~on-02"});
  for (const Names& names : {Names{"workstation-01.physics.example.org", "workstation-02.physics.example.org"},
                             Names{"éééééééééé-a-éééééééééééé-a-ééééééééé", "éééééééééé-a-éééééééééééé-b-ééééééééé",
                                   "éééééééééé-b-éééééééééééé-a-ééééééééé"}}) {
    const Names labels = short_names(names, 8);
    CHECK(std::set(labels.begin(), labels.end()).size() == names.size());
    for (const std::string& label : labels) CHECK(width_of(label) <= 8);
  }
}

TEST_CASE("the screen keeps within any size, with 200 agents or with none alive") {
  Watched stage({1e6, 1e6, 1e6});
  const Picture dead = stage.picture();
  stage.up();
  Picture crowded = stage.picture();
  crowded.agents.resize(200, crowded.agents.front());
  crowded.load = {.history = {}, .now = {.agents = std::vector<std::optional<AgentLoad>>(200)}, .bottleneck = ""};
  crowded.agents.back().status.name = std::string(200, 'w');
  for (const Picture& picture : {Picture(), dead, crowded}) {
    for (const std::size_t width : {1U, 39U, 40U, 80U, 250U}) {
      for (std::size_t height = 0; height < 70; ++height) {
        const Screen screen = draw_screen(
            picture, {.width = width, .height = height, .first_agent = SIZE_MAX, .shows_history = height % 3 == 0});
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
