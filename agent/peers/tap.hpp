#pragma once

#include <span>
#include <string>

#include "agent/outbox.hpp"
#include "wire/transfer.hpp"

namespace prorata {

// The asking end of a transfer from one other agent.
class Tap {
 public:
  // `form` is an Ask without pieces.
  Tap(std::string peer, Ask form, Cut cut) : peer_(std::move(peer)), form_(std::move(form)), requests_(cut) {}

  // For pieces that `assembly` lacks, of objects that are wanted in this order.
  void ask(std::span<const Block> wanted, const Assembly& assembly, Instant now, Outbox& outbox);
  void note(const Give& give, Instant now);

  [[nodiscard]] const std::string& peer() const { return peer_; }
  [[nodiscard]] Duration silence(Instant now) const { return requests_.empty() ? Duration{} : now - heard_at_; }
  [[nodiscard]] Instant wake_at() const { return requests_.empty() ? never : ask_again_at_; }

 private:
  std::string peer_;
  Ask form_;
  Requests requests_;
  Instant heard_at_;
  Instant ask_again_at_;
};

// Answers with a message for each piece, which shares the memory that `object_of` gives for its block. If that is
// empty for any of them, says that it lacks them.
void give(const Ask& ask, const std::string& to, const std::function<Bytes(Block)>& object_of, Outbox& outbox);

}  // namespace prorata
