#pragma once

#include <chrono>
#include <optional>

namespace prorata {

// Protocol logic receives the time as an argument; only the I/O shells read the clock.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using namespace std::chrono_literals;

inline constexpr Instant never = Instant::max();

constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

constexpr Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

// A clock that counts only the time during which this process ran. A process that was frozen must not wake up and blame
// its peers for the silence, so a gap between two readings counts for `longest_gap` at most.
class AwakeClock {
 public:
  static constexpr Duration longest_gap = 600ms;

  Instant read(Instant real) {
    if (last_ && real - *last_ > longest_gap) slept_ += real - *last_ - longest_gap;
    last_ = real;
    return real - slept_;
  }

  [[nodiscard]] Instant to_real(Instant awake) const { return awake == never ? never : awake + slept_; }

 private:
  std::optional<Instant> last_;
  Duration slept_{};
};

}  // namespace prorata
