#pragma once

#include <deque>

#include "agent/outbox.hpp"
#include "agent/storage/shard.hpp"
#include "wire/transfer.hpp"

// The serving end of an agent's transfers. Each piece goes in a message of its own, so that it need not be copied.
namespace prorata {

// Each block is verified before its first piece goes out, so that no repair builds on one that has gone bad in memory.
void serve_blocks(const Pull& pull, const Recipient& to, Shard& shard, Outbox& outbox);

void serve_entries(const Read& read, const Recipient& to, Shard* shard, Outbox& outbox);  // `shard` may be null
void serve_object(const Pull& pull, const Recipient& to, const Bytes& object, Outbox& outbox);

// Queues Pulls for pieces that have not reached this agent yet. Each peer is answered in order, as the pieces arrive.
class PendingPulls {
 public:
  static constexpr std::size_t pending_max = 256;  // further ones will be repeated

  explicit PendingPulls(Chunking chunking) : chunking_(std::move(chunking)) {}

  void add(const Recipient& from, const Pull& pull);  // throws Malformed

  // `bytes_of` returns a piece once it is here, and empty Bytes until then.
  void serve(const std::function<Bytes(Piece)>& bytes_of, Outbox& outbox);
  void refuse(const std::function<bool(ObjectId)>& is_lacking, Outbox& outbox);

  [[nodiscard]] bool wants(ObjectId object) const;

 private:
  Chunking chunking_;
  std::deque<std::pair<Recipient, Pull>> pending_;
};

}  // namespace prorata
