#pragma once

#include <cstddef>
#include <deque>
#include <memory>

#include "base/time.hpp"
#include "wire/telemetry.hpp"

namespace prorata {

// An agent's running totals, and what they were every few seconds of the last quarter of an hour. So a monitor can
// show that time as soon as it starts.
class LoadLog {
 public:
  static constexpr Duration period = 5s;
  static constexpr Duration length = 15min;

  explicit LoadLog(Instant now);

  void note_traffic(std::size_t bytes);
  void note_batch(double work, double seconds);
  void note_product(const telemetry::CallSummary& summary);
  void step(std::size_t memory_used, Instant now);

  void add_to(telemetry::Observations& observations, bool with_history, Instant now) const;

 private:
  Instant started_;
  Instant sample_at_;
  std::shared_ptr<telemetry::Totals> totals_;
  std::deque<std::shared_ptr<const telemetry::Totals>> samples_;
};

}  // namespace prorata
