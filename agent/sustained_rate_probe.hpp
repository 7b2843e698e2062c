#pragma once

#include <cstddef>
#include <optional>

#include "agent/timing.hpp"
#include "base/time.hpp"
#include "compute/blocks/sample_work.hpp"

namespace prorata {

// Measures the speed that an agent can sustain, before a stored layout is made. A machine under a CPU quota runs short
// bursts at full speed, so an agent that has not worked continuously of late computes filler batches for a moment.
class SustainedRateProbe {
 public:
  static constexpr double demand_min = 8e6;  // products of a smaller matrix are all overhead anyway

  [[nodiscard]] bool is_due(double demand, Instant now) const { return demand >= demand_min && now >= trusted_until_; }
  // The probe ends with a batch, but counts as over after twice its length, so that a long batch cannot delay the sink.
  [[nodiscard]] bool is_running(Instant now) const { return filler_ && now < ends_ + timing::rate_probe_length; }

  void start(std::size_t threads, Instant now) {
    filler_ = timing_batch(Precision::float64, threads);
    ends_ = now + timing::rate_probe_length;
    trusted_until_ = ends_ + timing::rate_probe_validity;
  }

  // For real batches and fillers alike.
  void note_batch(Duration took, Instant now) {
    if (now >= ends_) filler_.reset();
    if (took >= timing::rate_probe_length / 2) trusted_until_ = now + std::max(timing::rate_probe_validity, 2 * took);
  }

  // The batch to compute while the probe runs, if the agent has no real work.
  [[nodiscard]] const std::optional<Batch>& filler() const { return filler_; }

 private:
  std::optional<Batch> filler_;
  Instant ends_;
  Instant trusted_until_;
};

}  // namespace prorata
