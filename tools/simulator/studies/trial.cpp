#include "tools/simulator/studies/trial.hpp"

#include <algorithm>

namespace prorata::simulator {

Trial::Trial(const Case& of_case, std::uint64_t of_seed)
    : setting(of_case), seed(of_seed), shape(of_case.job.value_or(JobShape{})) {
  Random random(seed);
  for (std::size_t node = 0; node < setting.nodes(); ++node) {
    durations.push_back(setting.group(node).durations.at(random.uniform()));
    draws_.emplace_back(random.next());
  }
  for (const Phase& phase : setting.arrivals) {
    for (std::size_t job = 0; job < phase.jobs; ++job) {
      double gap = 0;
      if (!jobs.empty()) gap = phase.is_regular ? phase.interval : random.exponential(phase.interval);
      jobs.push_back({.rows = random.between(shape.rows_min, shape.rows_max),
                      .gap = phase.interval > 0 ? std::optional(gap) : std::nullopt});
    }
  }
}

double Trial::finish(std::size_t node, std::size_t job, double rows, double start) {
  double left = undisturbed_seconds(node, job, rows);
  for (double now = start; now < infinity;) {
    double speed = 1;
    double change = infinity;
    for (const Fault& fault : setting.faults) {
      if (fault.node != node || fault.until <= now) continue;
      if (fault.from <= now) speed *= fault.speed;
      change = std::min(change, fault.from <= now ? fault.until : fault.from);
    }
    if (speed > 0) {
      if (now + (left / speed) <= change) return now + (left / speed);
      left -= (change - now) * speed;
    }
    now = change;
  }
  return infinity;
}

double Trial::undisturbed_seconds(std::size_t node, std::size_t job, double rows) {
  const Durations& of_node = durations[node];
  if (of_node.rows_per_draw == 0) return rows * of_node.at(Random(Random(seed + job).next() + node).uniform());
  double seconds = 0;
  while (rows > 0) {
    const double block = std::min(rows, real(of_node.rows_per_draw));
    seconds += block * of_node.at(draws_[node].uniform());
    rows -= block;
  }
  return seconds;
}

double Pipe::carry(Pipe& from, Pipe& to, double bytes, double now) {
  const double first_byte = std::max(now, from.free_at_);
  from.free_at_ = first_byte + (bytes / from.bandwidth_);
  to.free_at_ = std::max(std::max(first_byte, to.free_at_) + (bytes / to.bandwidth_), from.free_at_);
  return to.free_at_;
}

}  // namespace prorata::simulator
