#include "agent/shard.hpp"

#include <algorithm>

#include "base/invariant.hpp"

namespace prorata {

Shard::Shard(Upload upload)
    : upload_(std::move(upload)),
      blocks_(upload_.layout.blocks_of(upload_.holder)),
      position_by_stripe_(upload_.layout.stripes()),
      memory_(Bytes::allocate(bytes_for(upload_))) {
  for (std::uint32_t position = 0; position < blocks_.size(); ++position) {
    position_by_stripe_[upload_.layout.stripe_of(blocks_[position])] = position;
  }
}

std::size_t Shard::bytes_for(const Upload& upload) {
  const auto blocks = static_cast<std::size_t>(std::ranges::count(upload.layout.holder_of, upload.holder));
  return saturating_product({blocks, upload.layout.block_rows, upload.depth, size_of(upload.precision)});
}

std::size_t Shard::block_bytes() const {
  return saturating_product({upload_.layout.block_rows, upload_.depth, size_of(upload_.precision)});
}

bool Shard::has(Block block) const {
  return block < upload_.layout.blocks() && upload_.layout.holder_of[block] == upload_.holder;
}

Bytes Shard::block(Block block) const {
  invariant(has(block));
  return memory_.slice(position_by_stripe_[upload_.layout.stripe_of(block)] * block_bytes(), block_bytes());
}

std::vector<bool> Shard::stripes() const {
  std::vector<bool> held(upload_.layout.stripes());
  for (const Block block : blocks_) held[upload_.layout.stripe_of(block)] = true;
  return held;
}

}  // namespace prorata
