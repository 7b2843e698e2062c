#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "wire/messages.hpp"

namespace prorata {

// One holder's blocks of a coded matrix. They lie in work order, so that a batch is mostly one piece of memory.
//
// The shard of a new layout borrows what it keeps of the old one's. Once that is gone, it moves those blocks into line
// one by one, so the two are never in memory whole at once.
class Shard {
 public:
  enum class Life : std::uint8_t { one_job, lasting };  // only a lasting one is worth freeing block by block

  Shard(Upload upload, Life life);

  [[nodiscard]] const Upload& shape() const { return upload_; }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] std::size_t block_bytes() const { return upload_.block_bytes(); }
  [[nodiscard]] std::size_t bytes() const;  // without those that its lender counts
  [[nodiscard]] bool has(Block block) const;
  [[nodiscard]] bool is_whole() const { return damaged_.empty(); }
  [[nodiscard]] Bytes block(Block block) const;

  // For each stripe, whether one of its blocks is here.
  [[nodiscard]] std::vector<bool> stripes() const;

  void mark_damaged(Block block) { damaged_.insert(block); }

  void borrow(Block block, const std::shared_ptr<const Shard>& lender, Block lent);
  void let_lender_go() { kept_lender_.reset(); }
  [[nodiscard]] bool can_tidy() const { return !borrowed_.empty() && lender_.expired(); }
  void tidy_some();

  Bytes manifest;  // of a stored part

 private:
  [[nodiscard]] std::size_t position_of(Block block) const;

  Upload upload_;
  std::vector<Block> blocks_;
  std::vector<std::uint32_t> position_by_stripe_;
  std::vector<Bytes> places_;              // by position
  std::map<std::size_t, Bytes> borrowed_;  // likewise
  std::weak_ptr<const Shard> lender_;
  std::shared_ptr<const Shard> kept_lender_;
  std::set<Block> damaged_;
};

}  // namespace prorata
