#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "compute/blocks/batch.hpp"
#include "wire/messages.hpp"

namespace prorata {

// One holder's blocks of a coded matrix. They lie in work order, so that a batch is mostly one piece of memory.
// The shard of a new layout borrows the blocks that it keeps from the old shard, its lender. Once the lender is gone,
// tidy_some() copies them into place one by one, so the two shards are never in memory whole at once.
class Shard {
 public:
  enum class Life : std::uint8_t { one_job, lasting };  // only a lasting one is worth freeing block by block

  // `earlier` is a shard of the first stripes of this one. Its blocks become this one's, without being copied.
  Shard(ShardShape shape, Life life, const Shard* earlier = nullptr);

  [[nodiscard]] const ShardShape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<BlockId>& blocks() const { return blocks_; }
  [[nodiscard]] std::size_t whole_bytes() const { return block_bytes_ + manifest.size(); }
  // Those that its lender counts.
  [[nodiscard]] std::size_t lent_bytes() const { return lender_.expired() ? 0 : borrowed_bytes_; }
  [[nodiscard]] std::size_t bytes() const { return whole_bytes() - lent_bytes(); }
  [[nodiscard]] bool has(BlockId block) const;  // false for a block found to be damaged
  [[nodiscard]] const std::set<BlockId>& damaged() const { return damaged_; }
  [[nodiscard]] Bytes block(BlockId block) const;  // even a damaged one

  [[nodiscard]] bool is_valid(BlockId block) const;  // as BlockKind::is_valid()
  // They must have the same format.
  [[nodiscard]] Batch batch(std::span<const BlockId> blocks, Matrix x, Matrix result) const;
  // Batches without X, which tell an accelerator what to copy. Damaged blocks are left out.
  [[nodiscard]] std::vector<Batch> preloads(std::vector<BlockId> blocks) const;

  // For each stripe, whether one of its blocks is here.
  [[nodiscard]] std::vector<bool> stripes() const;

  // Every block of a stored part has a hash, which is taken when the block is whole and goes to disk with it.
  void take_hash(BlockId block) { set_hash(block, hash_of(this->block(block).span())); }
  void set_hash(BlockId block, std::uint64_t hash) { hashes_[position_of(block)] = hash; }
  [[nodiscard]] std::uint64_t hash(BlockId block) const { return hashes_[position_of(block)].value_or(0); }

  // Whether the block is here and matches its hash; a mismatch marks it as damaged. A block without a hash, as in the
  // result of a SUMMA job, gets one.
  bool verify(BlockId block);
  // Like verify(), but hashes a block only once for a series of reads.
  bool verify_for(Stamp request, BlockId block);
  void mark_damaged(BlockId block) {
    damaged_.insert(block);
    if (on_damage) on_damage();
  }

  // How many blocks verify() has found damaged since the last call.
  std::size_t take_new_damage() { return std::exchange(new_damage_, 0); }

  void borrow(BlockId block, const std::shared_ptr<const Shard>& lender, BlockId lent);
  void let_lender_go() { kept_lender_.reset(); }
  [[nodiscard]] bool borrows() const { return !borrowed_.empty(); }
  [[nodiscard]] bool can_tidy() const { return borrows() && lender_.expired(); }
  void tidy_some();

  Bytes manifest;  // of a stored part
  std::function<void()> on_damage;

 private:
  [[nodiscard]] std::size_t position_of(BlockId block) const;

  ShardShape shape_;
  std::vector<BlockId> blocks_;
  ByStripe<std::uint32_t> position_by_stripe_;
  std::vector<Bytes> places_;              // by position
  std::map<std::size_t, Bytes> borrowed_;  // by position
  std::weak_ptr<const Shard> lender_;
  std::shared_ptr<const Shard> kept_lender_;
  std::vector<std::optional<std::uint64_t>> hashes_;  // by position
  std::size_t block_bytes_;                           // of all its blocks
  std::size_t borrowed_bytes_ = 0;
  std::set<BlockId> damaged_;
  std::map<BlockId, Stamp> verified_for_;
  std::size_t new_damage_ = 0;
};

}  // namespace prorata
