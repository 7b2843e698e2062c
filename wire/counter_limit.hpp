#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace prorata {

// Bounds the counters that a peer may send. Receivers adopt clocks, epochs and passes and count on from them, so one
// message from the far future would otherwise use up their range for everybody.
class CounterLimit {
 public:
  // A refusal also raises the limit by `step`. So a newcomer catches up with a cluster whose counters really are that
  // high as messages are repeated, yet it would take a billion messages to reach the end of the range.
  [[nodiscard]] bool admits(std::uint64_t counter) {
    const bool is_near = counter <= limit_;
    limit_ = std::max(limit_, std::min(counter, limit_) + step);
    return is_near;
  }

  // Clients are many and short-lived, so their limit is a short, fixed distance from the agent's `own` clock.
  [[nodiscard]] static bool admits_from_client(std::uint64_t clock, std::uint64_t own) {
    return clock <= std::max(own, start) + client_step;
  }

  // The logical clock for a time of day. It is clamped so that even a wrong date stays within every peer's limit.
  [[nodiscard]] static std::uint64_t clock_at(std::chrono::microseconds since_epoch) {
    return std::min(static_cast<std::uint64_t>(std::max<std::int64_t>(since_epoch.count(), 0)), start - step);
  }

 private:
  static constexpr std::uint64_t start = std::uint64_t{1} << 52;  // the year 2112
  static constexpr std::uint64_t step = std::uint64_t{1} << 32;
  static constexpr std::uint64_t client_step = std::uint64_t{1} << 16;

  std::uint64_t limit_ = start;
};

}  // namespace prorata
