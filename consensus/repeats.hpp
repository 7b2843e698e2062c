#pragma once

#include <algorithm>

#include "base/time.hpp"
#include "consensus/timing.hpp"

namespace prorata {

// When to send a push: at once if it is news, and then again ever more rarely, in case it was lost.
class Repeats {
 public:
  // If this returns true, the push counts as sent.
  [[nodiscard]] bool is_due(bool is_news, Instant now) {
    if (!is_news && now < next_) return false;
    pause_ = is_news ? timing::push_repeat_min : std::min(2 * pause_, timing::push_repeat_max);
    next_ = now + pause_;
    return true;
  }

  void stop() { next_ = never; }  // until there is news
  [[nodiscard]] Instant next() const { return next_; }

 private:
  Duration pause_{};
  Instant next_ = never;
};

}  // namespace prorata
