#include "agent/storage/shard.hpp"

#include <algorithm>

#include "base/invariant.hpp"
#include "base/limits.hpp"

namespace prorata {

Shard::Shard(ShardShape shape, Life life, const Shard* earlier)
    : shape_(std::move(shape)),
      blocks_(shape_.layout.blocks_of(shape_.holder)),
      position_by_stripe_(shape_.layout.stripes()),
      hashes_(blocks_.size()),
      block_bytes_(shape_.formats().bytes_of(blocks_)) {
  for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
    position_by_stripe_[shape_.layout.stripe_of(blocks_[position])] = position;
  }
  const BlockFormats formats = shape_.formats();
  for (std::span<const BlockId> left = blocks_; !left.empty();) {
    const auto is_earlier = [&](BlockId block) {
      return earlier != nullptr && block < earlier->shape_.layout.blocks();
    };
    if (earlier != nullptr && is_earlier(left.front())) {
      hashes_[places_.size()] = earlier->hash(left.front());
      places_.push_back(earlier->block(left.front()));
      left = left.subspan(1);
      continue;
    }
    const std::size_t count = formats.count_alike({left.begin(), std::ranges::find_if(left, is_earlier)});
    const std::size_t size = formats.of(left.front()).bytes();
    left = left.subspan(count);
    if (life == Life::lasting) {
      std::ranges::move(Bytes::allocate_row(count, size), std::back_inserter(places_));
      continue;
    }
    const Bytes memory = Bytes::allocate(saturating_product({count, size}));
    for (std::size_t i = 0; i < count; ++i) places_.push_back(memory.slice(i * size, size));
  }
}

bool Shard::has(BlockId block) const {
  return shape_.layout.is_held_by(block, shape_.holder) && !damaged_.contains(block);
}

bool Shard::verify(BlockId block) {
  if (!has(block)) return false;
  const std::uint64_t found = hash_of(this->block(block).span());
  std::optional<std::uint64_t>& expected = hashes_[position_of(block)];
  if (!expected) expected = found;
  if (expected == found) return true;
  mark_damaged(block);
  ++new_damage_;
  return false;
}

bool Shard::verify_for(Stamp request, BlockId block) {
  return has(block) && (std::exchange(verified_for_[block], request) == request || verify(block));
}

Bytes Shard::block(BlockId block) const {
  const auto borrowed = borrowed_.find(position_of(block));
  return borrowed == borrowed_.end() ? places_[position_of(block)] : borrowed->second;
}

bool Shard::is_valid(BlockId block) const {
  const BlockFormat format = shape_.format_of(block);
  return format.kind().is_valid(format, this->block(block));
}

Batch Shard::batch(std::span<const BlockId> blocks, Matrix x, Matrix result) const {
  Batch made{
      .blocks = {}, .format = shape_.formats().of(blocks.front()), .x = std::move(x), .result = std::move(result)};
  for (const BlockId id : blocks) {
    made.blocks.push_back(block(id));
    if (made.format.is_sparse()) made.heights.push_back(shape_.layout.height_of(id));
  }
  return made;
}

std::vector<Batch> Shard::preloads(std::vector<BlockId> blocks) const {
  std::erase_if(blocks, [&](BlockId block) { return !has(block); });
  std::vector<Batch> batches;
  for (std::span<const BlockId> left = blocks; !left.empty(); left = left.subspan(batches.back().blocks.size()))
    batches.push_back(batch(left.first(shape_.formats().count_alike(left)), {}, {}));
  return batches;
}

std::vector<bool> Shard::stripes() const {
  std::vector<bool> held(shape_.layout.stripes());
  for (const BlockId block : blocks_) held[shape_.layout.stripe_of(block)] = has(block);
  return held;
}

void Shard::borrow(BlockId block, const std::shared_ptr<const Shard>& lender, BlockId lent) {
  borrowed_[position_of(block)] = lender->block(lent);
  borrowed_bytes_ += lender->block(lent).size();
  lender_ = kept_lender_ = lender;
  if (borrowed_.size() < blocks_.size()) return;
  const auto is_gap = [](const auto& left, const auto& right) {
    return left.second.size() == right.second.size() && left.second.data() + left.second.size() != right.second.data();
  };
  if (std::ranges::adjacent_find(borrowed_, is_gap) != borrowed_.end()) return;
  for (const auto& [position, bytes] : borrowed_) places_[position] = bytes;  // contiguous already: no copy needed
}

void Shard::tidy_some() {
  for (std::size_t copied = 0; !borrowed_.empty() && copied < limits::step_bytes; borrowed_.erase(borrowed_.begin())) {
    const auto& [position, bytes] = *borrowed_.begin();
    if (bytes.data() == places_[position].data()) continue;
    std::ranges::copy(bytes.span(), places_[position].data());
    copied += bytes.size();
  }
}

std::size_t Shard::position_of(BlockId block) const {
  invariant(shape_.layout.is_held_by(block, shape_.holder));
  return position_by_stripe_[shape_.layout.stripe_of(block)];
}

}  // namespace prorata
