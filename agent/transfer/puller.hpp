#pragma once

#include "agent/outbox.hpp"
#include "agent/timing.hpp"
#include "wire/transfer.hpp"

namespace prorata {

// The pulling end of a transfer from one peer, which is a sink or another agent.
class Puller {
 public:
  // `form` is a Pull without pieces.
  Puller(Recipient peer, Pull form) : peer_(std::move(peer)), form_(std::move(form)) {}

  // Pulls the pieces that `reassembly` lacks of the `wanted` objects, in order.
  void pull(std::span<const ObjectId> wanted, const Reassembly& reassembly, Instant now, Outbox& outbox);

  [[nodiscard]] bool expects(const Sender& from, const Pieces& answer) const;
  void note(const Pieces& answer, Instant now);

  [[nodiscard]] bool is_full() const { return window_.is_full(); }
  // For how long the peer has left pulls unanswered. Time in which nothing was pulled does not count.
  [[nodiscard]] Duration silence(Instant now) const {
    return window_.empty() ? Duration{} : std::min(now, pull_again_at_) - heard_at_;
  }
  [[nodiscard]] Instant wake_at() const {
    return window_.empty() && paused_until_ == Instant{} ? never : pull_again_at_;
  }

 private:
  Recipient peer_;
  Pull form_;
  PullWindow window_;
  Instant heard_at_;
  Instant pull_again_at_;
  Instant paused_until_;  // after the peer has lacked something
};

}  // namespace prorata
