#include "agent/jobs/relayout_job.hpp"

#include <algorithm>

#include "agent/timing.hpp"

namespace prorata {
namespace {

constexpr std::size_t bytes_at_a_time = 4 * mebibyte;

constexpr double work_per_byte = 10 * 60;
constexpr double bytes_per_second_min = 1e6;

std::optional<BlockId> own_twin(const Layout& layout, BlockId block, const PartReader& reader) {
  const std::optional<BlockId> twin = reader.source().surviving.twin_of(layout, block);
  return twin && reader.own() && reader.own()->has(*twin) ? twin : std::nullopt;
}

// Of data, the block itself; of parity, all in its stripe.
RowRange ingredients_of(const Layout& layout, BlockId block) {
  if (!layout.is_parity(block)) return {.first = layout.index_of(block), .count = 1};
  return {.first = layout.stripe_of(block) * layout.code.k, .count = layout.code.k};
}

}  // namespace

std::size_t Mover::bytes_to_make(const ShardShape& upload, const PartReader& reader) {
  std::vector<BlockId> blocks = upload.layout.blocks_of(upload.holder);
  std::erase_if(blocks, [&](BlockId block) { return own_twin(upload.layout, block, reader).has_value(); });
  return saturating_product({blocks.size(), upload.block_bytes()});
}

Mover::Mover(std::shared_ptr<Shard> shard, PartReader reader)
    : shard_(std::move(shard)), reader_(std::move(reader)), sum_(shard_->shape().precision) {
  const Layout& layout = shard_->shape().layout;
  for (const BlockId block : shard_->blocks()) {
    if (const std::optional<BlockId> twin = own_twin(layout, block, reader_)) {
      shard_->borrow(block, reader_.own(), *twin);
      to_verify_.emplace_back(block, *twin);
      continue;
    }
    to_make_.push_back(block);
    const RowRange ingredients = ingredients_of(layout, block);
    for (std::size_t i = 0; i < ingredients.count; ++i) reader_.want(ingredients.first + i);
  }
}

bool Mover::step(std::optional<double> busy_rate, Instant now, Outbox& outbox) {
  if (verify_some()) {
    wake_at_ = now;
    return true;
  }
  if (to_make_.empty()) return false;
  const double allowed = std::max(busy_rate.value_or(0) / work_per_byte, bytes_per_second_min);
  wake_at_ = turn_began_ + std::max(4 * timing::relayout_turn,
                                    from_seconds(real(reader_.bytes_received() - bytes_before_turn_) / allowed));
  if (!busy_rate || now >= wake_at_) {
    turn_began_ = now;
    bytes_before_turn_ = reader_.bytes_received();
  }
  if (now >= turn_began_ + timing::relayout_turn) return false;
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

std::optional<std::string> Mover::failure() const {
  return has_borrowed_damage_ ? "a block that it was to keep is damaged" : reader_.failure();
}

Instant Mover::wake_at() const { return blocks_left() == 0 ? never : wake_at_.value_or(reader_.wake_at()); }

// A new layout counts as whole, so it must not take over a block that has gone bad. Returns whether any was verified.
bool Mover::verify_some() {
  if (to_verify_.empty()) return false;
  for (std::size_t bytes = 0; !to_verify_.empty() && bytes < bytes_at_a_time; bytes += shard_->block_bytes()) {
    const auto [block, twin] = to_verify_.front();
    has_borrowed_damage_ = !reader_.own()->verify(twin);
    if (has_borrowed_damage_) break;
    shard_->set_hash(block, reader_.own()->hash(twin));
    to_verify_.pop_front();
  }
  return true;
}

void Mover::add(const Bytes& data) {
  const Layout& layout = shard_->shape().layout;
  const BlockId block = to_make_.front();
  if (const std::size_t count = ingredients_of(layout, block).count; count == 1) {
    std::ranges::copy(data.span(), shard_->block(block).data());
  } else {
    sum_.add(layout.code.coefficient(layout.slot_of(block), added_), data);
    if (++added_ < count) return;
    sum_.write_to(shard_->block(block));
  }
  shard_->take_hash(block);
  added_ = 0;
  to_make_.pop_front();
}

}  // namespace prorata
