#pragma once

#include <functional>
#include <string>
#include <utility>

#include "base/time.hpp"

namespace prorata::launch {

// Called again and again during a long wait, so that `prorata obey` can show the other end of ssh that it is alive.
using KeepAlive = std::function<void()>;

// A time limit that starts again whenever something makes progress.
class StallTimer {
 public:
  explicit StallTimer(Duration limit) : limit_(limit) {}

  // `progress` is any text that changes as the work advances, such as a count of bytes.
  [[nodiscard]] bool has_stalled(std::string progress) {
    const Instant now = std::chrono::steady_clock::now();
    if (progress != progress_) changed_at_ = now;
    progress_ = std::move(progress);
    return now - changed_at_ > limit_;
  }

 private:
  Duration limit_;
  std::string progress_;
  Instant changed_at_ = std::chrono::steady_clock::now();
};

}  // namespace prorata::launch
