#pragma once

#include <deque>
#include <memory>

#include "agent/transfer/part_reader.hpp"

namespace prorata {

// Fills an agent's shard of a new layout from the old one's blocks, wherever they are.
class Mover {
 public:
  // Of the blocks that the agent does not have yet.
  static std::size_t bytes_to_make(const ShardShape& upload, const PartReader& reader);

  Mover(std::shared_ptr<Shard> shard, PartReader reader);

  // `busy_rate` is the agent's speed, while it has products to compute. Returns whether it got anywhere.
  bool step(std::optional<double> busy_rate, Instant now, Outbox& outbox);

  [[nodiscard]] PartReader& reader() { return reader_; }
  [[nodiscard]] const PartReader& reader() const { return reader_; }
  [[nodiscard]] std::size_t blocks_left() const { return to_make_.size() + to_verify_.size(); }
  [[nodiscard]] std::optional<std::string> failure() const;
  [[nodiscard]] Instant wake_at() const;

 private:
  bool verify_some();
  void add(const Bytes& data);

  std::shared_ptr<Shard> shard_;
  PartReader reader_;
  std::deque<std::pair<BlockId, BlockId>> to_verify_;  // borrowed blocks, each with its number in the old layout
  bool has_borrowed_damage_ = false;
  std::deque<BlockId> to_make_;
  std::size_t added_ = 0;  // data blocks, to the first of those
  BlockSum sum_;
  Instant turn_began_;
  std::size_t bytes_before_turn_ = 0;
  std::optional<Instant> wake_at_;  // in place of the reader's
};

}  // namespace prorata
