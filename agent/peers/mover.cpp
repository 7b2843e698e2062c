#include "agent/peers/mover.hpp"

#include <algorithm>

namespace prorata {
namespace {

constexpr std::size_t bytes_at_a_time = 4 * mebibyte;
constexpr Duration turn = 25ms;
constexpr Duration turn_period = 4 * turn;

std::optional<Block> own_twin(const Layout& layout, Block block, const PartReader& reader) {
  const std::optional<Block> twin = reader.source().remains.twin_of(layout, block);
  return twin && reader.own() && reader.own()->has(*twin) ? twin : std::nullopt;
}

// Of data, the block itself; of parity, all in its stripe.
RowRange ingredients_of(const Layout& layout, Block block) {
  if (!layout.is_parity(block)) return {.first = layout.index_of(block), .count = 1};
  return {.first = layout.stripe_of(block) * layout.code.k, .count = layout.code.k};
}

}  // namespace

std::size_t Mover::bytes_to_make(const Upload& upload, const PartReader& reader) {
  std::vector<Block> blocks = upload.layout.blocks_of(upload.holder);
  std::erase_if(blocks, [&](Block block) { return own_twin(upload.layout, block, reader).has_value(); });
  return saturating_product({blocks.size(), upload.block_bytes()});
}

Mover::Mover(std::shared_ptr<Shard> shard, PartReader reader)
    : shard_(std::move(shard)), reader_(std::move(reader)), sum_(shard_->shape().precision) {
  const Layout& layout = shard_->shape().layout;
  for (const Block block : shard_->blocks()) {
    if (const std::optional<Block> twin = own_twin(layout, block, reader_)) {
      shard_->borrow(block, reader_.own(), *twin);
      continue;
    }
    to_make_.push_back(block);
    const RowRange ingredients = ingredients_of(layout, block);
    for (std::size_t i = 0; i < ingredients.count; ++i) reader_.want(ingredients.first + i);
  }
}

bool Mover::step(bool has_products, Instant now, Outbox& outbox) {
  if (to_make_.empty()) return false;
  if (!has_products || now >= turn_began_ + turn_period) turn_began_ = now;
  wake_at_ = turn_began_ + turn_period;
  if (now >= turn_began_ + turn) return false;
  std::size_t taken = 0;
  for (; taken < bytes_at_a_time; taken += shard_->block_bytes()) {
    const std::optional<Bytes> data = reader_.take();
    if (!data) break;
    add(*data);
  }
  reader_.step(now, outbox);
  wake_at_ = taken > 0 ? std::optional(now) : std::nullopt;
  return taken > 0;
}

Instant Mover::wake_at() const { return to_make_.empty() ? never : wake_at_.value_or(reader_.wake_at()); }

void Mover::add(const Bytes& data) {
  const Layout& layout = shard_->shape().layout;
  const Block block = to_make_.front();
  if (const std::size_t count = ingredients_of(layout, block).count; count == 1) {
    std::ranges::copy(data.span(), shard_->block(block).data());
  } else {
    sum_.add(layout.code.coefficient(layout.slot_of(block), added_), data);
    if (++added_ < count) return;
    sum_.write_to(shard_->block(block));
  }
  added_ = 0;
  to_make_.pop_front();
}

}  // namespace prorata
