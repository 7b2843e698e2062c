#include "agent/jobs/job.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "agent/jobs/batch_size.hpp"
#include "agent/timing.hpp"
#include "base/limits.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

// Each piece takes some bookkeeping, which tiny ones must not multiply without bound.
constexpr std::size_t result_pieces_max = std::size_t{1} << 16;
constexpr std::size_t attachment_pieces_max = std::size_t{1} << 20;

void validate_receipt(const Receipt& receipt, const Layout& layout) {
  require(receipt.progress.arrived.size() == layout.blocks() && receipt.progress.paces.size() == layout.holders,
          "a receipt for the job's layout");
}

void validate_source(const Open& open, const SourcePart& source, const ShardShape& shape) {
  const Layout& layout = source.surviving.layout;
  if (!open.ring) {
    require(layout.rows == shape.layout.rows && layout.block_rows == shape.layout.block_rows &&
                source.depth == shape.depth && source.precision == shape.precision,
            "a source of the same matrix");
  } else {
    require(layout.rows == shape.depth &&
                open.attachment_bytes == SummaInputs::bytes_for(shape.depth, source.depth, shape.precision),
            "a right operand that suits the blocks");
    require(open.ring->holders.size() == shape.layout.holders && open.ring->panel_blocks >= 1 &&
                open.ring->panel_blocks <= layout.data_count(),
            "a ring that suits both operands");
  }
  const std::size_t largest =
      std::max(source.block_bytes(), open.ring ? PanelFeed::panel_bytes(open, shape.precision) : 0);
  require(largest / open.piece_bytes <= attachment_pieces_max, "pieces that are large enough for the source");
}

}  // namespace

std::size_t result_bytes_per_block(const Open& open, const ShardShape& shape) {
  if (open.action == Action::store || open.action == Action::summa) return 0;
  const std::size_t row_bytes =
      open.action == Action::fetch ? shape.depth * size_of(shape.precision) : open.attachment_bytes / shape.depth;
  return saturating_product({shape.layout.block_rows, row_bytes});
}

void validate_open(const Open& open, const ShardShape& shape) {
  validate_receipt(open.receipt, shape.layout);
  require(result_bytes_per_block(open, shape) / open.piece_bytes <= result_pieces_max &&
              open.attachment_bytes / open.piece_bytes <= attachment_pieces_max,
          "pieces that are large enough for the job");
  if (open.source) validate_source(open, *open.source, shape);
  if (open.action != Action::multiply) return;
  const std::size_t column_bytes = shape.depth * size_of(shape.precision);
  require(open.attachment_bytes % column_bytes == 0 && open.attachment_bytes / column_bytes <= limits::dimension,
          "an X that suits the blocks");
}

Job::Job(const Open& open, std::shared_ptr<Shard> shard, std::size_t working_bytes, Instant now,
         std::optional<PartReader> source)
    : id_(open.receipt.job),
      action_(open.action),
      arithmetic_(open.arithmetic),
      shard_(std::move(shard)),
      attachment_(Bytes::allocate(open.attachment_bytes)),
      result_window_(std::min(working_bytes, (result_pieces_max + 1) * open.piece_bytes)),
      working_bytes_(working_bytes + (action_ == Action::store ? 0 : open.attachment_bytes)),
      owns_shard_(std::holds_alternative<ShardShape>(open.blocks)),
      result_chunking_{.piece_bytes = open.piece_bytes, .block_bytes = result_bytes_per_block(open, shard_->shape())},
      download_({.piece_bytes = open.piece_bytes,
                 .block_bytes = shard_->block_bytes(),
                 .attachment_bytes = open.attachment_bytes}),
      relay_(open, {.piece_bytes = open.piece_bytes, .attachment_bytes = open.attachment_bytes}),
      renewed_(now),
      tick_at_(now + timing::job_tick) {
  if (!attachment_.empty()) missing_.insert(attachment);
  if (source && action_ == Action::summa) {
    summa_ = std::make_unique<SummaWork>(open, shard_, std::move(*source), attachment_, now);
    working_bytes_ += SummaWork::bytes_for(open, shard_->shape());
  } else if (source) {
    mover_ = std::make_unique<Mover>(shard_, std::move(*source));
  }
  if (owns_shard_ && !mover_) missing_.insert(shard_->blocks().begin(), shard_->blocks().end());
  if (action_ != Action::store) return;
  order_ = shard_->blocks();
  shard_->manifest = attachment_;
}

void Job::receive(const Open& open, const Bytes& payload, Instant now) {
  receive(open.receipt, now);
  if (payload.empty() || !missing_.contains(attachment)) return;
  require(payload.size() == attachment_.size(), "the whole attachment");
  std::ranges::copy(payload.span(), attachment_.data());
  missing_.erase(attachment);
}

void Job::receive(const Receipt& receipt, Instant now) {
  const ShardShape& shape = shard_->shape();
  validate_receipt(receipt, shape.layout);
  renewed_ = now;
  if (receipt.sequence <= receipt_sequence_) return;
  receipt_sequence_ = receipt.sequence;
  if (summa_) summa_->feed().note_lost(receipt.progress.paces);
  if (is_lasting()) return;
  arrived_ = receipt.progress.arrived;
  order_ = std::move(work_orders(shape.layout, receipt.progress)[shape.holder]);
  // A block that is acknowledged and yet still in the order was lost on the way, and is due again.
  std::erase_if(sent_, [&](const auto& sent) { return sent.second <= receipt.acknowledged; });
  std::erase_if(unacknowledged_, [&](const Unacknowledged& sent) { return sent.sequence <= receipt.acknowledged; });
}

void Job::receive(const Pieces& delivery, const Bytes& payload, Instant now) {
  renewed_ = now;
  accept(delivery.pieces, payload);
  download_.requests.settle(delivery.pieces, delivery.sequence);
}

void Job::receive(const std::string& from, const Ask& ask) {
  if (ask.stock == Stock::x) relay_.receive(from, ask);
  if (ask.stock == Stock::panels && summa_) summa_->feed().receive(from, ask);
}

void Job::receive(const std::string& from, const Give& give, const Bytes& payload, Instant now) {
  if (give.stock == Stock::x) {
    require(std::ranges::count(give.pieces, attachment, &Piece::block) == std::ssize(give.pieces), "pieces of X");
    if (relay_.receive(from, give, now)) accept(give.pieces, payload);
  } else if (summa_) {
    summa_->feed().receive(from, give, payload, now);
  } else if (mover_) {
    mover_->reader().receive(from, give, payload, now);
  }
}

void Job::step_peers(std::optional<double> busy_rate, Instant now, Outbox& outbox) {
  const bool has_attachment = !missing_.contains(attachment);
  relay_.serve(attachment_, has_attachment, download_.reassembly, outbox);
  relay_.fetch(needs_attachment(), download_.reassembly, now, outbox);
  if (summa_) summa_->step(has_attachment, now, outbox);
  if (mover_ && mover_->step(busy_rate, now, outbox)) has_worked_ = true;
}

void Job::step(Instant now, Outbox& outbox) {
  const bool is_tick = now >= tick_at_;
  if (is_tick) tick_at_ = now + timing::job_tick;
  const bool has_new_damage = std::exchange(damage_reported_, shard_->damaged().size()) != shard_->damaged().size();
  pull(is_tick || has_new_damage || (is_done() && !std::exchange(has_reported_done_, true)), outbox);

  if (is_tick && !unacknowledged_.empty()) {
    // Follows the results on their connection, so its acknowledgement shows which of them were lost.
    outbox.send(id_.sink, Pieces{.job = id_, .sequence = ++outbox.last_sequence, .pieces = {}, .wants_receipt = true});
  }
  if (action_ != Action::fetch) return;
  for (const BlockId block : blocks_to_do()) {
    if (unacknowledged_bytes() + result_chunking_.block_bytes > result_window_) break;
    send_results(std::span(&block, 1), shard_->block(block), outbox);
  }
}

std::optional<Batch> Job::start_batch(const RateModel& rates) {
  if (summa_) return summa_->start_batch(rates, computing_);
  if (action_ != Action::multiply || missing_.contains(attachment)) return std::nullopt;
  std::vector<BlockId> blocks = blocks_to_do();
  if (blocks.empty()) return std::nullopt;
  const ShardShape& shape = shard_->shape();
  const std::size_t block_rows = shape.layout.block_rows;
  const BatchSize size = batch_size(blocks.size(), block_rows, shape.depth, columns(), shape.precision, rates);

  // Half the window at most, so that one batch is computed while the one before it travels.
  const std::size_t wanted = std::clamp<std::size_t>(result_window_ / 2 / result_chunking_.block_bytes, 1, size.wanted);
  std::erase_if(blocks, [&](BlockId block) { return missing_.contains(block); });
  if (blocks.size() < std::min(size.least, wanted)) return std::nullopt;
  blocks.resize(std::min(blocks.size(), wanted));
  if (unacknowledged_bytes() + (blocks.size() * result_chunking_.block_bytes) > result_window_) return std::nullopt;

  std::ranges::sort(blocks, {}, [&](BlockId block) { return std::pair(shape.layout.is_parity(block), block); });
  Batch batch{
      .blocks = {},
      .block_rows = block_rows,
      .x = {.data = attachment_.share(), .precision = shape.precision, .rows = shape.depth, .columns = columns()},
      .result = allocate_matrix(shape.precision, blocks.size() * block_rows, columns()),
      .arithmetic = arithmetic_};
  for (const BlockId block : blocks) batch.blocks.push_back(shard_->block(block));
  computing_ = std::move(blocks);
  return batch;
}

void Job::finish_batch(const Batch& batch, Outbox& outbox) {
  const std::vector<BlockId> blocks = std::exchange(computing_, {});
  if (summa_) {
    summa_->finish_batch(batch);
  } else {
    send_results(blocks, bytes_of(batch.result), outbox);
  }
}

void Job::keep_only_result() {
  if (!result()) return;
  summa_->feed().drop_panels();
  working_bytes_ = lasting_bytes();
}

std::size_t Job::lasting_bytes() const {
  if (result()) return result()->bytes() + attachment_.size();
  return is_lasting() ? bytes() : 0;
}

std::optional<std::string> Job::failure() const {
  if (summa_) return summa_->feed().reader().failure();
  return mover_ ? mover_->failure() : std::nullopt;
}

Instant Job::wake_at() const {
  return std::min(
      {tick_at_, relay_.wake_at(), mover_ ? mover_->wake_at() : never, summa_ ? summa_->feed().wake_at() : never});
}

double Job::seconds_left(const RateModel& rates) const {
  if (summa_) return summa_->seconds_left(rates);
  if (action_ != Action::multiply) return 0;
  const ShardShape& shape = shard_->shape();
  const double blocks = real(blocks_to_do().size());  // which leaves out what others are expected to cover
  return blocks * work_of(shape.layout.block_rows, shape.depth, columns()) /
         rates.rate(work_kind(shape.precision, columns()));
}

double Job::progress() const {
  if (summa_) return summa_->progress();
  if (action_ == Action::store)
    return 1 - (real(missing_.size() + (mover_ ? mover_->blocks_left() : 0)) / real(shard_->blocks().size() + 1));
  const Layout& layout = shape().layout;
  std::vector<std::size_t> useful(layout.stripes());
  for (BlockId block = 0; block < arrived_.size(); ++block) {
    std::size_t& count = useful[layout.stripe_of(block)];
    if (arrived_[block] && count < layout.code.k) ++count;
  }
  return real(std::reduce(useful.begin(), useful.end())) / real(layout.stripes() * layout.code.k);
}

std::vector<BlockId> Job::blocks_to_do() const {
  const std::set<BlockId> computing(computing_.begin(), computing_.end());
  std::vector<BlockId> blocks = order_;
  std::erase_if(
      blocks, [&](BlockId block) { return sent_.contains(block) || computing.contains(block) || !shard_->has(block); });
  return blocks;
}

std::size_t Job::columns() const {
  return attachment_.size() / (shard_->shape().depth * size_of(shard_->shape().precision));
}

std::size_t Job::unacknowledged_bytes() const {
  std::size_t bytes = 0;
  for (const Unacknowledged& sent : unacknowledged_) bytes += sent.bytes;
  return bytes;
}

// X can wait until there is work, here or downstream.
bool Job::needs_attachment() const {
  return missing_.contains(attachment) && (is_lasting() || !order_.empty() || relay_.is_awaited());
}

void Job::accept(std::span<const Piece> pieces, const Bytes& payload) {
  const auto place = [&](BlockId block) {
    if (!missing_.contains(block)) return Bytes();  // a running batch may be reading it
    return block == attachment ? attachment_ : shard_->block(block);
  };
  download_.reassembly.accept(pieces, payload, place, [&](BlockId block) {
    missing_.erase(block);
    if (action_ == Action::store && block != attachment) shard_->take_hash(block);
  });
}

void Job::pull(bool even_if_empty, Outbox& outbox) {
  std::vector<BlockId> wanted;
  if (!relay_.has_upstream()) {  // or else blocks would crowd X off the sink's link
    if (needs_attachment()) wanted.push_back(attachment);
    std::ranges::copy_if(order_, std::back_inserter(wanted), [&](BlockId block) { return missing_.contains(block); });
  }
  std::vector<Piece> pieces = download_.request(wanted, outbox.last_sequence + 1);
  if (pieces.empty() && !even_if_empty) return;
  outbox.send(id_.sink, Pull{.job = id_,
                             .sequence = ++outbox.last_sequence,
                             .pieces = std::move(pieces),
                             .is_done = is_done(),
                             .progress = is_lasting() ? progress() : 0,
                             .has_worked = std::exchange(has_worked_, false),
                             .damaged = {shard_->damaged().begin(), shard_->damaged().end()}});
}

void Job::send_results(std::span<const BlockId> blocks, const Bytes& results, Outbox& outbox) {
  std::vector<PieceGroup> groups = pack(result_chunking_, result_chunking_.pieces_of(blocks));
  std::size_t offset = 0;
  for (PieceGroup& group : groups) {
    const std::uint64_t sequence = ++outbox.last_sequence;
    for (const Piece& piece : group.pieces) sent_[piece.block] = sequence;
    unacknowledged_.push_back({.sequence = sequence, .bytes = group.bytes});
    const bool wants_receipt =
        &group == &groups.back() && unacknowledged_bytes() > result_window_ / 4 && !blocks_to_do().empty();
    outbox.send(
        id_.sink,
        Pieces{.job = id_, .sequence = sequence, .pieces = std::move(group.pieces), .wants_receipt = wants_receipt},
        results.slice(offset, group.bytes));
    offset += group.bytes;
  }
}

}  // namespace prorata
