#pragma once

#include "agent/outbox.hpp"
#include "base/time.hpp"
#include "wire/timing.hpp"

namespace prorata {

// Whether this agent takes stored blocks, by its cluster file and by the drains that clients have asked for.
class StoringState {
 public:
  explicit StoringState(bool stores) : stores_(stores) {}

  void revise(bool stores) { stores_ = stores; }

  void receive(Drain::Phase phase, const std::string& client, Instant now, Outbox& outbox) {
    const Storing before = at(now);
    draining_until_ = phase == Drain::Phase::begin ? std::optional(now + timing::drain_lease) : std::nullopt;
    is_drained_ = is_drained_ || phase == Drain::Phase::finish;
    if (at(now) == before) return;
    const std::string by = by_client(client);
    if (phase == Drain::Phase::begin) outbox.note(Level::notice, "is being drained" + by);
    if (phase == Drain::Phase::finish) outbox.note(Level::notice, "was drained" + by + ", and is safe to stop");
    if (phase == Drain::Phase::cancel) outbox.note(Level::notice, "its drain was given up" + by);
  }

  [[nodiscard]] Storing at(Instant now) const {
    if (is_drained_) return Storing::drained;
    if (draining_until_ > now) return Storing::draining;
    return stores_ ? Storing::yes : Storing::no;
  }

 private:
  bool stores_;
  bool is_drained_ = false;
  std::optional<Instant> draining_until_;
};

}  // namespace prorata
