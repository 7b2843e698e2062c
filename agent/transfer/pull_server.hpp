#pragma once

#include <deque>
#include <functional>
#include <string>

#include "agent/outbox.hpp"
#include "agent/storage/shard.hpp"
#include "wire/transfer.hpp"

// The giving end of transfers between agents. Each piece goes in a message of its own, without being copied.
namespace prorata {

// `shard` is the one that was asked for, if the agent has it. Each block is verified before its first piece is given,
// so that no repair builds on one that has gone bad in memory.
void give_blocks(const Ask& ask, const std::string& to, Shard* shard, Outbox& outbox);

void say_lacking(const Ask& ask, std::vector<Piece> pieces, const std::string& to, Outbox& outbox);

// Questions for pieces that are still on their way here. Each asker is answered in order, as its pieces come in.
class PendingPulls {
 public:
  static constexpr std::size_t held_max = 256;  // further ones will be asked again

  explicit PendingPulls(Chunking chunking) : chunking_(chunking) {}

  void add(const std::string& from, const Ask& ask);  // throws Malformed

  // `object_with` gives the object that the piece is part of once that piece is here, and until then nothing.
  void serve(const std::function<Bytes(Piece)>& object_with, Outbox& outbox);
  void refuse(const std::function<bool(BlockId)>& is_lacking, Outbox& outbox);

  [[nodiscard]] bool wants(BlockId block) const;

 private:
  struct Held {
    std::string from;
    Ask ask;
  };

  Chunking chunking_;
  std::deque<Held> held_;
};

}  // namespace prorata
