#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "agent/timing.hpp"
#include "wire/stamp.hpp"

namespace prorata {

// Decides whose batch comes next. Jobs go in the order of their stamps, which is the same on all agents: sharing the
// time between two equal jobs would only make both end late. But a much shorter job passes at the next batch, for as
// long as those that pass have had no more service than those that they passed. So the first job always gets half of
// the agent, and since every job comes to be the first, none starves.
class Turns {
 public:
  static constexpr double much_shorter = 4;  // as a factor

  struct Contender {
    Stamp job;
    double seconds_left = 0;
  };

  // How much of an earlier job is done before a new one of `seconds` ends.
  static double seconds_ahead(double seconds_left, double seconds) {
    return seconds * much_shorter < seconds_left ? seconds : seconds_left;
  }

  // `jobs` come in the order of their stamps, and leave in the order in which to offer them a batch.
  void sort(std::vector<Contender>& jobs) {
    const auto first = std::ranges::find_if(jobs, [](const Contender& one) { return one.seconds_left > 0; });
    passers_.clear();
    if (jobs.size() < 2) credit_ = 0;
    if (first == jobs.end() || credit_ < 0) return;
    const double limit = first->seconds_left / much_shorter;
    const auto place = [&](const Contender& one) { return std::pair(std::min(one.seconds_left, limit), one.job); };
    std::ranges::sort(first, jobs.end(), {}, place);
    for (auto passer = first; passer->seconds_left < limit; ++passer) passers_.push_back(passer->job);
  }

  // For the batch that followed the latest sort().
  void note_batch(Stamp job, double seconds) {
    const bool has_passed = std::ranges::count(passers_, job) > 0;
    credit_ = std::min(credit_ + (has_passed ? -seconds : seconds), to_seconds(timing::batch_max));
  }

  // Once a job has had to wait for another sink's, more are likely to follow, and batches are kept short for a while.
  void note_contention(Instant now) { shared_until_ = now + timing::sharing_memory; }
  [[nodiscard]] bool is_shared(Instant now) const { return now < shared_until_; }

 private:
  double credit_ = 0;  // seconds for which short jobs may still pass
  std::vector<Stamp> passers_;
  Instant shared_until_;
};

}  // namespace prorata
