#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace prorata {

// When to send a push: at once if it is news, and then again ever more rarely, in case it was lost.
class Repeats {
 public:
  static constexpr Duration first_pause = 50ms;

  // If so, it counts as sent.
  [[nodiscard]] bool is_due(bool is_news, Instant now) {
    if (!is_news && now < next_) return false;
    pause_ = is_news ? first_pause : std::min(2 * pause_, longest_pause);
    next_ = now + pause_;
    return true;
  }

  void stop() { next_ = never; }  // until there is news
  [[nodiscard]] Instant next() const { return next_; }

 private:
  static constexpr Duration longest_pause = 500ms;

  Duration pause_{};
  Instant next_ = never;
};

}  // namespace prorata
