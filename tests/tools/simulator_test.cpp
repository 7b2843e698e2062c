#include <cmath>

#include "tests/support/checks.hpp"
#include "tools/simulator/studies/agreement_run.hpp"
#include "tools/simulator/studies/allocation.hpp"
#include "tools/simulator/studies/study.hpp"

namespace prorata::simulator {
namespace {

using doctest::Approx;

struct Outcome {
  double delay = 0;  // these two are means
  double coded = 0;
  double storage = 0;
  std::size_t survives = 0;

  bool operator==(const Outcome&) const = default;
};

// By scheme.
std::vector<Outcome> simulate(const std::string& text, std::size_t threads = 1) {
  const Scenario scenario = parse_scenario(text, "");
  std::vector<Outcome> outcomes;
  for (const Finding& finding : run_study(scenario, threads, [](double) {})) {
    Outcome& outcome =
        outcomes.emplace_back(Outcome{.storage = finding.runs[0].storage, .survives = finding.runs[0].survives});
    const double count = real(finding.runs.size() * finding.runs[0].samples.size());
    for (const Run& run : finding.runs) {
      for (const Sample& sample : run.samples) {
        outcome.delay += sample.delay / count;
        outcome.coded += sample.coded / count;
      }
    }
  }
  return outcomes;
}

// Four nodes, each of which would take 12 s alone.
std::string four_nodes(const std::string& rest) {
  return "nodes: [{name: n, count: 4, durations: {model: constant, time: 10ms}}]\njob: {rows: 1200}\nlinks: {delay: "
         "0}\n" +
         rest;
}

Durations durations_of(const std::string& text) {
  return read_durations(parse_document(text, "durations"), std::nullopt).at(0.5);
}

void check_refused(const std::string& text, std::initializer_list<const char*> parts) {
  test::check_mentions(test::message_of<InputError>([&] { parse_scenario(text, ""); }), parts);
}

}  // namespace

TEST_CASE("each baseline takes the time, storage and losses that its definition gives") {
  const auto found =
      simulate(four_nodes("schemes: [uncoded, dynamic, {name: replication, k: 2}, {name: mds, k: 3}, {name: global, k: "
                          "3}, {name: spinner, k: 3}, checksum-grid]"));
  const std::vector<Outcome> expected{{3, 0, 1, 0},       {3, 0, 1, 0},       {6, 0, 2, 1}, {4, 0, 4.0 / 3, 1},
                                      {3, 0, 4.0 / 3, 1}, {3, 0, 4.0 / 3, 1}, {12, 0, 4, 1}};
  for (std::size_t scheme = 0; scheme < expected.size(); ++scheme) {
    CAPTURE(scheme);
    CHECK(found.at(scheme).delay == Approx(expected[scheme].delay));
    CHECK(found[scheme].storage == Approx(expected[scheme].storage));
    CHECK(found[scheme].survives == expected[scheme].survives);
  }
}

TEST_CASE("plain MDS matches the order statistic of shifted exponentials, and Fan et al.'s count of coded tasks") {
  const auto found = simulate(
      "nodes: [{count: 12, durations: {model: shifted-exponential, time: 1s, tail: 1s, rows: 96}}]\njob: {rows: 96}\n"
      "links: {delay: 0}\nrepetitions: 2000\nschemes: [{name: mds, k: 8}, {name: spinner, k: 8}, {name: "
      "spinner-remapped, k: 8}]");
  double eighth = 1;
  for (int left = 12; left > 4; --left) eighth += 1.0 / left;
  CHECK(found[0].delay == Approx(eighth / 8).scale(0).epsilon(0.02));
  CHECK(8 * found[0].coded == Approx(8.0 * 4 / 12).scale(0).epsilon(0.03));
  CHECK(found[1].delay == found[2].delay);
  CHECK(found[1].delay < found[0].delay);
  CHECK(found[2].coded < found[1].coded);
}

TEST_CASE("faults act alike on a baseline and on prorata, which needs no time-out for them") {
  const std::string schemes = "schemes: [uncoded, prorata]\n";
  CHECK(simulate(four_nodes(schemes))[1].delay == Approx(3).epsilon(0.02));
  const auto slowed = simulate(four_nodes(schemes + "faults: {kind: slow, node: n-2, at: 1s, for: 2s, speed: 50%}"));
  CHECK(slowed[0].delay == Approx(4));
  CHECK(slowed[1].delay == Approx(3.25).epsilon(0.05));
  for (const std::string kind : {"kill", "freeze"}) {
    std::string text = schemes;
    const auto lost = simulate(four_nodes(text.append("faults: {node: n-2, kind: ").append(kind).append("}")));
    CHECK(lost[0].delay == infinity);
    CHECK(lost[1].delay == Approx(4).epsilon(0.03));
    CHECK(lost[1].coded == Approx(0.25).epsilon(0.02));
  }
}

TEST_CASE("a copy of X for every node passes through the sink's link") {
  const auto found = simulate(
      "nodes: [{count: 5, capacity: 1000}]\njob: {rows: 500, depth: 100000, columns: 10}\nlinks: {bandwidth: "
      "80MB/s}\nschemes: [uncoded, prorata]");
  CHECK(found[0].delay == Approx(0.5).epsilon(0.005));
  CHECK(found[1].delay == Approx(0.45).epsilon(0.05));  // parity spares the last
}

TEST_CASE("queued jobs wait, and the number of threads changes nothing") {
  const std::string text =
      four_nodes("arrivals: {jobs: 4, interval: 1us}\nrepetitions: 3\nschemes: [uncoded, algorithm-1, prorata]");
  const auto found = simulate(text);
  for (const Outcome& outcome : found) CHECK(outcome.delay == Approx(7.5).epsilon(0.05));
  CHECK(simulate(text, 3) == found);
}

TEST_CASE("of several cases that fail, the error names the first, even if it is the slowest to fail") {
  const std::string text =
      "job: {rows: 500000, depth: 8192}\nschemes: [prorata]\ncases:\n"
      "  - {label: fits, nodes: [{capacity: 2000, memory: 64GiB}]}\n"
      "  - {label: many, nodes: [{count: 24, capacity: 20, memory: 1GiB}]}\n"
      "  - {label: one, nodes: [{capacity: 20, memory: 1GiB}]}\n"
      "  - {label: two, nodes: [{count: 2, capacity: 20, memory: 1GiB}]}\n";
  for (const std::size_t threads : {1U, 2U, 4U})
    test::check_mentions(test::message_of<InputError>([&] { simulate(text, threads); }), {"'many'", "does not fit"});
}

TEST_CASE("jobs that arrive regularly and faster than they are served each wait longer than the one before") {
  // A job takes 3 s, so with one every 2 s the four take 3, 4, 5 and 6 s.
  const auto found = simulate(four_nodes("arrivals: {jobs: 4, interval: 2s, regular: true}\nschemes: [uncoded]"));
  CHECK(found.at(0).delay == Approx(4.5).epsilon(1e-3));
}

TEST_CASE("with a barrier, a node that is done waits for the rest before it starts on the next job") {
  // The first node is frozen for the first second and the second for the fifth. Without a barrier, each loses one.
  const auto found = simulate(
      four_nodes("arrivals: {jobs: 2, interval: 1us}\nschemes: [one-shot, {name: one-shot, barrier: true, label: b}]\n"
                 "faults: [{kind: freeze, node: n-1, for: 1s}, {kind: freeze, node: n-2, at: 4s, for: 1s}]"));
  CHECK(found.at(0).delay == Approx((4 + 7) / 2.0).epsilon(1e-3));
  CHECK(found.at(1).delay == Approx((4 + 8) / 2.0).epsilon(1e-3));
}

TEST_CASE("Zhang et al.'s Theorem 1 comes out the same by ratio consensus as by their formula") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    std::vector<Durations> nodes;
    std::vector<double> starts;
    std::vector<double> phis;
    double work = 2000;
    double rate = 0;
    for (std::size_t node = 0; node < 20; ++node) {
      const double a = random.uniform(1e-4, 5e-4);
      const double u = node < 16 ? 5 / a : 1 / (5 * a);
      nodes.push_back({.shift = a, .tail = 1 / u});
      starts.push_back(random.uniform(0, 0.02));
      double u_phi = 1;  // solves u phi - log(1 + u phi) = u a, which is what their Lambert W does
      for (int step = 0; step < 200; ++step) u_phi = (u * a) + std::log1p(u_phi);
      phis.push_back(u_phi / u);
      work += starts.back() * u / (1 + u_phi);
      rate += u / (1 + u_phi);
    }
    const AgreementRun agreement(generate_overlay(OverlayKind::exponential, 20), {.jitter = 2ms, .loss = 0.3}, 1e-9);
    const auto agreed =
        theorem_1_loads(nodes, starts, 2000, [&](auto stakes) { return agreement.run(stakes, random).claims; });
    const auto central = theorem_1_loads(nodes, starts, 2000, exact_claims);
    for (std::size_t node = 0; node < 20; ++node) {
      REQUIRE(central.at(node) == Approx(((work / rate) - starts[node]) / phis[node]).epsilon(1e-10));
      REQUIRE(agreed.at(node) == Approx(central[node]).epsilon(1e-8));
    }
  }
}

TEST_CASE("an agreement in which agents withdraw ends with the last pass") {
  const std::vector<Stake> stakes{{1, 0, 6}, {2, 0}, {1, 2.5}, {1, 10}};
  Random random(1);
  const Agreed agreed =
      AgreementRun(generate_overlay(OverlayKind::ring, 4), {.jitter = 3ms, .loss = 0.2}, 1e-6).run(stakes, random);
  const std::vector<double> expected{2, 4, 0, 0};
  for (std::size_t node = 0; node < 4; ++node) CHECK(agreed.claims.at(node) == Approx(expected[node]));
}

TEST_CASE("a node can start when the job before has been cancelled, if that is sooner than its own end") {
  const std::vector<Durations> nodes{{.shift = 1}, {.shift = 1}, {.shift = 10}};
  const std::vector<double> starts =
      starts_with_cancellation(nodes, std::vector<Queued>{{.needed = 5, .loads = {2, 3, 3}, .left = {2, 3, 3}}});
  CHECK(starts[0] == Approx(2));
  CHECK(starts[2] == Approx(3));
}

TEST_CASE("durations are read as distributions") {
  const Durations tail = durations_of("{model: shifted-exponential, time: [2s, 6s], tail: 50%, rows: 2}");
  CHECK(tail.least() == 2);
  CHECK(tail.at(0.5) == Approx(2 + std::log(2)));
  const std::string quantiles = "{model: empirical, quantiles: [1s, 2s, 3s, 4s, 10s]";
  CHECK(durations_of(quantiles + "}").mean() == 3.625);
  CHECK(durations_of(quantiles + "}").at(0.875) == 7);
  CHECK(durations_of(quantiles + ", outliers: false}").at(1) == 7);
  CHECK(durations_of(quantiles + ", outliers: false}").at(2.0 / 7) == Approx(2));
}

TEST_CASE("a bad scenario is refused with its line and a remedy") {
  check_refused(four_nodes("shemes: [mds]"), {":4:", "did you mean 'schemes'"});
  check_refused(four_nodes("schemes: [spiner]"), {":4:", "did you mean 'spinner'"});
  check_refused(four_nodes("schemes: [mds]"), {":4:", "needs 'k'"});
  check_refused(four_nodes("schemes: [{name: mds, k: 5}]"), {"from 1 to 4"});
  check_refused(four_nodes("schemes: [{name: uncoded, k: 2}]"), {"unknown key 'k'"});
  check_refused(four_nodes("faults: [{kind: kill, node: n-5}]"), {":4:", "'n-5'"});
  check_refused("nodes: [{capacity: 1, backlog: 1s}]\njob: {rows: 1}", {"'arrivals'"});
  check_refused("nodes: [{capacity: 1, durations: {model: shifted-exponential, tail: 0.1}}]\njob: {rows: 1}", {"unit"});
  check_refused("nodes: [{durations: {model: empirical, quantiles: {\"\\e\": 0s}}}]\njob: {rows: 1}", {"\\x1b"});
  check_refused("nodes: [{count: 3}]", {":1:", "'capacity'"});
  check_refused("nodes: [{count: 3, capacity: 1}]\nschemes: [prorata]", {":2:", "'job'"});
  check_refused("nodes: [{count: 5000, capacity: 1}]\njob: {rows: 1}", {"1024 nodes"});
  check_refused("nodes: [{durations: {model: empirical, quantiles: [2s, 1s]}}]\njob: {rows: 1}", {"must rise"});
  check_refused("nodes: [{capacity: 1}]\nlinks: {bandwidth: 100}", {":2:", "Gbit/s"});
}

}  // namespace prorata::simulator
