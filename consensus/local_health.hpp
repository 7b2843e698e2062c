#pragma once

#include <algorithm>
#include <cmath>

#include "consensus/timing.hpp"

namespace prorata {

// Silence proves nothing while the observer is itself starved of CPU, as in Dadgar, Phillips and Currey, "Lifeguard:
// Local Health Awareness for More Accurate Failure Detection". This turns the lateness of an agent's own timers into
// more time for its peers. A healthy agent is late by microseconds, and so gives next to none.
class LocalHealth {
 public:
  void note_lateness(Duration lateness, Instant now) {
    worst_seconds_ = std::max(worst_seconds(now), to_seconds(std::min(lateness, AwakeClock::longest_gap)));
    noted_at_ = now;
  }

  // What to add to a time-out.
  [[nodiscard]] Duration slack(Instant now) const { return from_seconds(waits_per_round_trip * worst_seconds(now)); }

 private:
  // A question and its answer each wait for two threads at either end.
  static constexpr double waits_per_round_trip = 8;

  [[nodiscard]] double worst_seconds(Instant now) const {
    return worst_seconds_ * std::exp2(-to_seconds(now - noted_at_) / to_seconds(timing::lateness_half_life));
  }

  double worst_seconds_ = 0;  // as of noted_at_
  Instant noted_at_;
};

}  // namespace prorata
