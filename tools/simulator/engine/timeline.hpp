#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "base/random.hpp"
#include "base/time.hpp"

namespace prorata::sim {

struct NetworkConditions {
  Duration delay = 1ms;
  Duration jitter{};  // the mean of a further, exponential delay, which reorders messages
  double loss = 0;
  double duplication = 0;
  double corruption = 0;  // of payloads

  [[nodiscard]] Duration latency(Random& random) const {
    return delay + from_seconds(random.exponential(to_seconds(jitter)));
  }
};

// A queue of events in virtual time. Simultaneous events come in the order in which they were added.
template <typename Event>
class Timeline {
 public:
  void add(Duration when, Event event) {
    heap_.push_back({.when = when, .order = added_++, .event = std::move(event)});
    std::ranges::push_heap(heap_, is_later);
  }

  // Returns the next event and moves time on to it. If there is none until `end`, moves time on to `end`.
  std::optional<Event> next(Duration end) {
    if (heap_.empty() || heap_.front().when > end) {
      now_ = end;
      return std::nullopt;
    }
    std::ranges::pop_heap(heap_, is_later);
    Entry entry = std::move(heap_.back());
    heap_.pop_back();
    now_ = entry.when;
    return std::move(entry.event);
  }

  [[nodiscard]] Duration now() const { return now_; }

 private:
  struct Entry {
    Duration when;
    std::uint64_t order;
    Event event;
  };

  static constexpr auto is_later = [](const Entry& left, const Entry& right) {
    return std::tie(left.when, left.order) > std::tie(right.when, right.order);
  };

  std::vector<Entry> heap_;
  std::uint64_t added_ = 0;
  Duration now_{};
};

}  // namespace prorata::sim
