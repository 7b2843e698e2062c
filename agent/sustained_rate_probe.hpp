#pragma once

#include <cstddef>
#include <optional>

#include "agent/sample_work.hpp"
#include "agent/timing.hpp"
#include "base/time.hpp"

namespace prorata {

// A machine under a CPU quota runs short bursts at full speed, so a stream of short products says little about
// the speed that it can keep up. Before a layout that will last, an agent that has not worked at a stretch lately
// does so for a moment.
class SustainedRateProbe {
 public:
  static constexpr double demand_min = 8e6;  // products of a smaller matrix are all overhead anyway

  [[nodiscard]] bool is_due(double demand, Instant now) const { return demand >= demand_min && now >= trusted_until_; }
  // It ends with a batch, but the sink is not kept waiting for a long one.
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

  // Work for an agent that has none, while the test runs.
  [[nodiscard]] const std::optional<Batch>& filler() const { return filler_; }

 private:
  std::optional<Batch> filler_;
  Instant ends_;
  Instant trusted_until_;
};

}  // namespace prorata
