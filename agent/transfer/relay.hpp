#pragma once

#include <optional>

#include "agent/transfer/pull_server.hpp"
#include "agent/transfer/puller.hpp"

namespace prorata {

// An agent's place in the chain along which a job's attachment is passed on, piece by piece as it arrives.
class Relay {
 public:
  Relay(const Open& open, Chunking chunking);

  void receive(const std::string& from, const Ask& ask) { asks_.add(from, ask); }

  // Says whether its pieces are to be taken.
  [[nodiscard]] bool receive(const std::string& from, const Give& give, Instant now);

  // Turns to the sink for good if the upstream agent lags.
  void fetch(bool is_wanted, const Reassembly& reassembly, Instant now, Outbox& outbox);
  void serve(const Bytes& object, bool is_whole, const Reassembly& reassembly, Outbox& outbox);

  [[nodiscard]] bool has_upstream() const { return puller_.has_value(); }
  [[nodiscard]] bool is_awaited() const { return asks_.wants(attachment); }
  [[nodiscard]] Instant wake_at() const { return puller_ ? std::min(puller_->wake_at(), deadline_) : never; }

 private:
  PendingPulls asks_;
  std::optional<Puller> puller_;
  Duration patience_{};
  Instant deadline_ = never;
  Instant present_at_;
  std::size_t pieces_ = 0;
};

}  // namespace prorata
