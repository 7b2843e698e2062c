#include "tools/simulator/studies/allocation.hpp"

#include <algorithm>
#include <boost/math/special_functions/lambert_w.hpp>
#include <cmath>

namespace prorata::simulator {
namespace {

// A shifted exponential: the paper's a, and its 1/u as `tail`. Other distributions are fitted by least time and mean.
struct Worker {
  explicit Worker(const Durations& durations) : a(durations.least()), tail(std::max(0.0, durations.mean() - a)) {}

  // The seconds to allow for each row of a load.
  [[nodiscard]] double phi() const {
    constexpr double exponent_max = 700;  // beyond which exp() underflows, and the asymptote is as good
    if (tail == 0) return a;
    const double exponent = (a / tail) + 1;
    if (exponent > exponent_max) return a + (tail * std::log(exponent));
    const double argument = std::max(-std::exp(-exponent), -boost::math::constants::exp_minus_one<double>());
    return std::max(a, tail * (-boost::math::lambert_wm1(argument) - 1));
  }

  [[nodiscard]] double chance_of(double rows, double seconds) const {
    if (seconds < a * rows) return 0;
    return tail * rows > 0 ? 1 - std::exp(((a * rows) - seconds) / (tail * rows)) : 1;
  }

  double a;
  double tail;
};

// The earliest time at which the expected delivered rows reach job.needed: the paper's equation 12, by bisection.
double expected_end(std::span<const Worker> workers, std::span<const double> starts, const Queued& job) {
  double low = 0;
  double high = 0;
  for (std::size_t node = 0; node < workers.size(); ++node)
    high = std::max(high,
                    starts[node] + (job.left[node] * (workers[node].a + workers[node].tail)));  // no later end matters
  for (int step = 0; step < 30; ++step) {
    const double time = (low + high) / 2;
    double expected = 0;
    for (std::size_t node = 0; node < workers.size(); ++node)
      expected += job.loads[node] * workers[node].chance_of(job.left[node], time - starts[node]);
    (expected < job.needed ? low : high) = time;
  }
  return high;
}

}  // namespace

std::vector<double> theorem_1_loads(std::span<const Durations> nodes, std::span<const double> starts, double rows,
                                    const Divide& divide) {
  std::vector<double> phis;
  std::vector<Stake> stakes;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const Worker worker(nodes[node]);
    stakes.push_back({.rate = 1 / (worker.tail + phis.emplace_back(worker.phi())),
                      .backlog = starts[node],
                      .demand = node == 0 ? rows : 0});
  }
  std::vector<double> loads = divide(stakes);
  for (std::size_t node = 0; node < loads.size(); ++node) loads[node] /= stakes[node].rate * phis[node];
  return loads;
}

std::vector<double> starts_with_cancellation(std::span<const Durations> nodes, std::span<const Queued> queue) {
  const std::vector<Worker> workers(nodes.begin(), nodes.end());
  std::vector<double> starts(nodes.size());
  for (const Queued& job : queue) {
    const double end = expected_end(workers, starts, job);
    for (std::size_t node = 0; node < nodes.size(); ++node)
      starts[node] = std::max(starts[node], std::min(end, starts[node] + (job.left[node] * nodes[node].mean())));
  }
  return starts;
}

}  // namespace prorata::simulator
