#pragma once

#include <optional>

#include "agent/transfer/pull_server.hpp"
#include "agent/transfer/puller.hpp"

namespace prorata {

// An agent's place in the chain along which a job's attachment is passed on, piece by piece as it arrives.
class Relay {
 public:
  Relay(const Open& open, Cut cut);

  void receive(const std::string& from, const Ask& ask) { asks_.add(from, ask); }

  // Says whether its pieces are to be taken.
  [[nodiscard]] bool receive(const std::string& from, const Give& give, Instant now);

  // Turns to the sink for good if the upstream agent lags.
  void fetch(bool is_wanted, const Assembly& assembly, Instant now, Outbox& outbox);
  void serve(const Bytes& object, bool is_whole, const Assembly& assembly, Outbox& outbox);

  [[nodiscard]] bool has_upstream() const { return tap_.has_value(); }
  [[nodiscard]] bool is_awaited() const { return asks_.wants(attachment); }
  [[nodiscard]] Instant wake_at() const { return tap_ ? std::min(tap_->wake_at(), deadline_) : never; }

 private:
  HeldAsks asks_;
  std::optional<Tap> tap_;
  Duration patience_{};
  Instant deadline_ = never;
  Instant present_at_;
  std::size_t pieces_ = 0;
};

}  // namespace prorata
