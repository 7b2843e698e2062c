#pragma once

#include <span>
#include <string>

#include "agent/outbox.hpp"
#include "wire/transfer.hpp"

namespace prorata {

// The asking end of a transfer from one other agent.
class Puller {
 public:
  // `form` is an Ask without pieces.
  Puller(std::string peer, Ask form, Chunking chunking)
      : peer_(std::move(peer)), form_(std::move(form)), requests_(chunking) {}

  // For pieces that `assembly` lacks, of objects that are wanted in this order.
  void ask(std::span<const BlockId> wanted, const Reassembly& reassembly, Instant now, Outbox& outbox);
  void note(const Give& give, Instant now);

  [[nodiscard]] const std::string& peer() const { return peer_; }
  [[nodiscard]] Duration silence(Instant now) const {
    // Only for as long as it has been asking.
    return requests_.empty() ? Duration{} : std::min(now, ask_again_at_) - heard_at_;
  }
  [[nodiscard]] Instant wake_at() const {
    return requests_.empty() && may_ask_at_ == Instant{} ? never : ask_again_at_;
  }

 private:
  std::string peer_;
  Ask form_;
  Requests requests_;
  Instant heard_at_;
  Instant ask_again_at_;
  Instant may_ask_at_;  // after the peer has lacked something; it may only be a moment behind
};

}  // namespace prorata
