#include "agent/jobs/store_jobs.hpp"

#include <algorithm>

#include "agent/timing.hpp"
#include "base/limits.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

// While products run, a relayout moves one byte for this many operations of the agent's rate, so as not to slow them.
// To send, receive and add a byte costs about 60 operations, and that may take a tenth of the speed.
constexpr double work_per_byte = 10 * 60;
constexpr double bytes_per_second_min = 1e6;

std::optional<BlockId> own_twin(const Layout& layout, BlockId block, const PartReader& reader) {
  const std::optional<BlockId> twin = reader.source().surviving.twin_of(layout, block);
  return twin && reader.own() && reader.own()->has(*twin) ? twin : std::nullopt;
}

std::vector<BlockId> new_blocks_of(const JobSetup& setup) {
  std::vector<BlockId> blocks = setup.shape.layout.blocks_of(setup.shape.holder);
  if (setup.earlier)
    std::erase_if(blocks, [&](BlockId block) { return block < setup.earlier->shape().layout.blocks(); });
  return blocks;
}

// The indices of the data blocks that `block` is made from: itself, or for parity all k of its stripe.
RowRange ingredients_of(const Layout& layout, BlockId block) {
  if (!layout.is_parity(block)) return {.first = layout.index_of(block), .count = 1};
  return {.first = layout.stripe_of(block) * layout.code.k, .count = layout.code.k};
}

}  // namespace

MemoryNeeds UploadJob::needs(const JobSetup& setup, const UploadSpec& /*spec*/) {
  if (setup.earlier) {
    const ShardShape& earlier = setup.earlier->shape();
    ShardShape start = setup.shape;
    start.layout.truncate(earlier.layout.rows);
    start.packing.shift = earlier.packing.shift;  // that of integers is known only at the end
    require(start == earlier, "a layout that extends the earlier one");
  }
  return {.kept = setup.shape.formats().bytes_of(new_blocks_of(setup))};
}

UploadJob::UploadJob(const JobSetup& setup, const UploadSpec& spec)
    : StoreJob(setup),
      is_last_(spec.is_last),
      new_blocks_(new_blocks_of(setup)),
      blocks_(
          id_, Content::new_blocks, Chunking::of_blocks(setup.open.piece_bytes, shape().formats()),
          {new_blocks_.begin(), new_blocks_.end()}, [this](ObjectId block) { return shard_->block(BlockId(block)); },
          [this](ObjectId block) {
            validate(BlockId(block));
            shard_->take_hash(BlockId(block));
          }) {}

void UploadJob::transfer(std::optional<double> /*busy_rate*/, Instant now, Outbox& outbox) {
  input_download_.pull(single_object, now, outbox);
  blocks_.pull(new_blocks_, now, outbox);
}

MemoryNeeds RelayoutJob::needs(const JobSetup& setup, const RelayoutSpec& spec) {
  const ShardShape& shape = setup.shape;
  const Layout& old = spec.source.surviving.layout;
  require(old.rows == shape.layout.rows && old.row_ends == shape.layout.row_ends &&
              spec.source.formats().data == shape.formats().data && spec.source.precision == shape.precision,
          "a source of the same matrix");
  std::vector<BlockId> blocks = shape.layout.blocks_of(shape.holder);
  std::erase_if(blocks, [&](BlockId block) { return own_twin(shape.layout, block, setup.reader()).has_value(); });
  return {.kept = shape.formats().bytes_of(blocks), .least_working = blocks.empty() ? 0 : spec.source.working_bytes()};
}

RelayoutJob::RelayoutJob(const JobSetup& setup, const RelayoutSpec& /*spec*/)
    : StoreJob(setup), reader_(setup.reader()) {
  const Layout& layout = shape().layout;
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

void RelayoutJob::transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) {
  input_download_.pull(single_object, now, outbox);
  if (!to_verify_.empty()) {
    verify_some();
    note_agent_worked();
    wake_at_ = now;
    return;
  }
  if (to_make_.empty()) return;
  const double allowed = std::max(busy_rate.value_or(0) / work_per_byte, bytes_per_second_min);
  wake_at_ = turn_began_ + std::max(4 * timing::relayout_turn,
                                    from_seconds(real(reader_.bytes_received() - bytes_before_turn_) / allowed));
  if (!busy_rate || now >= wake_at_) {
    turn_began_ = now;
    bytes_before_turn_ = reader_.bytes_received();
  }
  if (now >= turn_began_ + timing::relayout_turn) return;
  std::size_t taken = 0;
  for (; taken < limits::step_bytes; taken += shape().formats().data.bytes()) {
    const std::optional<Bytes> data = reader_.take();
    if (!data) break;
    add(*data);
  }
  reader_.step(now, outbox);
  wake_at_ = taken > 0 ? std::optional(now) : std::nullopt;
  if (taken > 0) note_agent_worked();
}

std::optional<std::string> RelayoutJob::failure() const {
  if (has_borrowed_damage_) return "a block that it was to keep is damaged";
  return reader_.failure() ? reader_.failure() : Job::failure();
}

Instant RelayoutJob::wake_at() const {
  return std::min(Job::wake_at(), blocks_left() == 0 ? never : wake_at_.value_or(reader_.wake_at()));
}

// Verifies borrowed blocks: a new layout counts as whole, so it must not inherit a damaged block.
void RelayoutJob::verify_some() {
  for (std::size_t bytes = 0; !to_verify_.empty() && bytes < limits::step_bytes;
       bytes += shape().formats().data.bytes()) {
    const auto [block, twin] = to_verify_.front();
    has_borrowed_damage_ = !reader_.own()->verify(twin);
    if (has_borrowed_damage_) break;
    shard_->set_hash(block, reader_.own()->hash(twin));
    to_verify_.pop_front();
  }
}

void RelayoutJob::add(const Bytes& data) {
  const Layout& layout = shape().layout;
  const BlockId block = to_make_.front();
  if (const std::size_t count = ingredients_of(layout, block).count; count == 1) {
    std::ranges::copy(data.span(), shard_->block(block).data());
  } else {
    sum_.add(layout.code.coefficient(layout.slot_of(block), SlotId(added_)), shape().formats().data, data.span());
    if (++added_ < count) return;
    sum_.write_to(shape().formats().parity, shard_->block(block).span());
  }
  validate(block);
  shard_->take_hash(block);
  added_ = 0;
  to_make_.pop_front();
}

}  // namespace prorata
