#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "agent/outbox.hpp"
#include "base/time.hpp"

namespace prorata {

// An agent's last log lines that a monitor cannot work out for itself.
class EventLog {
 public:
  static constexpr std::size_t kept_max = 16;

  void note(const LogLine& line, Instant now) {
    if (line.level == Level::info) return;
    if (kept_.size() == kept_max) kept_.pop_front();
    kept_.push_back({.event = {.sequence = ++count_, .level = line.level, .text = line.text}, .at = now});
  }

  [[nodiscard]] std::vector<Event> events(Instant now) const {
    std::vector<Event> events;
    for (const Kept& kept : kept_) events.emplace_back(kept.event).age = to_seconds(now - kept.at);
    return events;
  }

 private:
  struct Kept {
    Event event;
    Instant at;
  };

  std::deque<Kept> kept_;
  std::uint64_t count_ = 0;
};

}  // namespace prorata
