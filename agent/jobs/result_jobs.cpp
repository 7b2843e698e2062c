#include "agent/jobs/result_jobs.hpp"

#include <algorithm>
#include <numeric>

#include "agent/jobs/batch_size.hpp"
#include "base/limits.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

constexpr std::size_t result_pieces_max = std::size_t{1} << 16;  // in the window, since each takes bookkeeping

std::size_t result_bytes_of(const ShardShape& shape, const MultiplySpec& spec) {
  return saturating_product({shape.layout.tallest(), spec.x_bytes / shape.depth});
}

Matrix x_of(const ShardShape& shape, const MultiplySpec& spec, const Bytes& bytes) {
  return {bytes.share(), shape.precision, shape.depth, spec.x_bytes / (shape.depth * size_of(shape.precision))};
}

// Strips are for the CPU's kernels.
std::optional<Strips> x_strips_of(const JobSetup& setup, const MultiplySpec& spec) {
  if (setup.has_accelerator) return std::nullopt;
  return strips_for(setup.shape.formats().data, x_of(setup.shape, spec, {}), spec.arithmetic);
}

std::size_t new_bytes_of(const JobSetup& setup) { return has_new_blocks(setup.open.spec) ? setup.shape.bytes() : 0; }

}  // namespace

MemoryNeeds ResultJob::needs_for_results(const JobSetup& setup, std::size_t kept, std::size_t result_bytes) {
  require(result_bytes / setup.open.piece_bytes <= result_pieces_max, "pieces that are large enough for the results");
  return {.kept = kept, .least_working = result_bytes};
}

ResultJob::ResultJob(const JobSetup& setup, Chunking results, std::optional<Strips> input_strips)
    : Job(setup, input_strips),
      chunking_(std::move(results)),
      window_bytes_(std::min(working_bytes_, (result_pieces_max + 1) * setup.open.piece_bytes)),
      may_end_early_(!has_new_blocks(setup.open.spec)) {}

double ResultJob::progress() const {
  const Layout& layout = shape().layout;
  std::vector<std::size_t> useful(layout.stripes());
  for (BlockId block = 0; block < arrived_.size(); ++block) {
    std::size_t& count = useful[layout.stripe_of(block)];
    if (arrived_[block] && count < layout.code.k) ++count;
  }
  return real(std::reduce(useful.begin(), useful.end())) / real(layout.stripes() * layout.code.k);
}

void ResultJob::follow(const Receipt& receipt) {
  arrived_ = receipt.progress.arrived;
  order_ = order_by(receipt.progress);
  // A block that is acknowledged and yet still in the order was lost on the way, and is due again.
  std::erase_if(sent_, [&](const auto& sent) { return sent.second <= receipt.acknowledged; });
  unacknowledged_.erase(unacknowledged_.begin(), unacknowledged_.upper_bound(receipt.acknowledged));
}

// Sends an empty Results behind the real ones on their connection. Its acknowledgement reveals which of them were lost.
void ResultJob::tick(Outbox& outbox) {
  if (unacknowledged_.empty()) return;
  outbox.send(id_.sink, Results{.job = id_, .sequence = ++outbox.last_sequence, .pieces = {}, .wants_receipt = true});
}

void ResultJob::send_results(std::span<const BlockId> blocks, const Bytes& results, Outbox& outbox) {
  std::vector<Piece> pieces;
  for (const BlockId block : blocks) {
    for (std::uint32_t index = 0; index < chunking_.count(block); ++index) pieces.push_back({block, index});
  }
  std::vector<PieceGroup> groups = chunking_.pack(pieces);
  // Opening such a job again costs the sink one message, which is no more than a receipt would.
  const bool is_cheap_to_reopen = std::exchange(may_end_early_, false) && was_input_inline_ && groups.size() == 1;
  for (std::size_t offset = 0; PieceGroup & group : groups) {
    const std::uint64_t sequence = ++outbox.last_sequence;
    for (const Piece& piece : group.pieces) sent_[piece.object] = sequence;
    unacknowledged_[sequence] = group.bytes;
    const bool is_last = offset + group.bytes == results.size();
    const bool wants_receipt = is_last && unacknowledged_bytes() > window_bytes_ / 4 && !blocks_to_do().empty();
    has_ended_ = is_cheap_to_reopen && blocks_to_do().empty() && shard_->damaged().empty();
    outbox.send(id_.sink, Results{id_, sequence, std::move(group.pieces), wants_receipt, has_ended_, times_},
                results.slice(offset, group.bytes));
    offset += group.bytes;
  }
}

std::vector<BlockId> ResultJob::blocks_to_do() const {
  const std::set<BlockId> computing(computing_.begin(), computing_.end());
  std::vector<BlockId> blocks = order_;
  std::erase_if(
      blocks, [&](BlockId block) { return sent_.contains(block) || computing.contains(block) || !shard_->has(block); });
  return blocks;
}

std::size_t ResultJob::unacknowledged_bytes() const {
  std::size_t total = 0;
  for (const auto& [sequence, sent_bytes] : unacknowledged_) total += sent_bytes;
  return total;
}

bool ResultJob::fits_window(std::size_t bytes) {
  is_window_full_ = unacknowledged_bytes() + bytes > window_bytes_;
  return !is_window_full_;
}

MemoryNeeds MultiplyJob::needs(const JobSetup& setup, const MultiplySpec& spec) {
  const std::size_t column_bytes = setup.shape.depth * size_of(setup.shape.precision);
  require(spec.x_bytes % column_bytes == 0 && spec.x_bytes / column_bytes <= limits::dimension,
          "an X that suits the blocks");
  MemoryNeeds needs = needs_for_results(setup, new_bytes_of(setup), result_bytes_of(setup.shape, spec));
  needs.is_indivisible = spec.x_bytes == column_bytes;
  return needs;
}

MultiplyJob::MultiplyJob(const JobSetup& setup, const MultiplySpec& spec)
    : ResultJob(setup,
                Chunking::of_results(setup.open.piece_bytes, setup.shape.layout, spec.x_bytes / setup.shape.depth),
                x_strips_of(setup, spec)),
      x_(x_of(shape(), spec, input_)),
      x_strips_(x_strips_of(setup, spec)),
      arithmetic_(spec.arithmetic),
      has_accelerator_(setup.has_accelerator),
      new_bytes_(new_bytes_of(setup)),
      blocks_(
          id_, Content::new_blocks, Chunking::of_blocks(setup.open.piece_bytes, shape().formats()),
          {shard_->blocks().begin(), new_bytes_ > 0 ? shard_->blocks().end() : shard_->blocks().begin()},
          [this](ObjectId block) { return shard_->block(BlockId(block)); },
          [this](ObjectId block) { note_whole(BlockId(block)); }),
      relay_(id_, spec.upstream, input_download_, input_) {}

bool MultiplyJob::serve(const Recipient& to, const Pull& pull, Outbox& /*outbox*/) {
  if (pull.content == Content::x) relay_.receive(to, pull);
  return pull.content == Content::x;
}

std::vector<BlockId> MultiplyJob::order_by(const Progress& progress) const {
  const Layout& layout = shape().layout;
  if (progress.paces.empty()) return punctual_order(layout, progress, shape().holder);
  return work_orders(layout, progress)[shape().holder];
}

void MultiplyJob::take(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
  relay_.receive(from, answer, payload, now);
  blocks_.receive(from, answer, payload, now);
}

void MultiplyJob::transfer(std::optional<double> /*busy_rate*/, Instant now, Outbox& outbox) {
  const bool needs_x = !order_.empty() || relay_.is_awaited();  // X is pulled only once it is needed here or downstream
  relay_.step(needs_x, now, outbox);
  if (relay_.has_upstream()) return;  // blocks would crowd X off the sink's link
  input_download_.pull(std::span(single_object).first(needs_x ? 1 : 0), now, outbox);
  if (!input_download_.is_window_full()) blocks_.pull(order_, now, outbox);
}

std::optional<Batch> MultiplyJob::start_batch(const BatchLimit& limit) {
  std::vector<BlockId> blocks = has_input() ? blocks_to_do() : std::vector<BlockId>();
  if (blocks.empty()) return std::nullopt;
  const Layout& layout = shape().layout;
  const BatchSize size = batch_size(blocks.size(), shape().formats().data, x_.precision, x_.columns, limit);
  // Half the window at most, so that one batch is computed while the one before it travels.
  const std::size_t wanted = std::clamp<std::size_t>(window_bytes_ / 2 / chunking_.object_bytes, 1, size.wanted);
  std::erase_if(blocks, [&](BlockId block) { return !blocks_.has(block); });
  if (blocks.size() < std::min({size.least, wanted, blocks_to_wait_for()})) return std::nullopt;
  blocks.resize(std::min(blocks.size(), wanted));
  if (!fits_window(blocks.size() * chunking_.object_bytes)) return std::nullopt;

  std::ranges::sort(blocks, {}, [&](BlockId block) { return std::pair(layout.is_parity(block), block); });
  blocks.resize(shape().formats().count_alike(blocks));
  Batch batch = shard_->batch(blocks, x_, allocate_matrix(x_.precision, layout.height_of(blocks), x_.columns));
  batch.arithmetic = arithmetic_;
  batch.x_strips = x_strips_;
  computing_ = std::move(blocks);
  return batch;
}

void MultiplyJob::finish_batch(const Batch& batch, Outbox& outbox) {
  send_results(std::exchange(computing_, {}), bytes_of(batch.result), outbox);
}

void MultiplyJob::note_whole(BlockId block) {
  validate(block);
  if (has_accelerator_) new_blocks_.push_back(block);
}

// An efficient batch for a GPU can take a link minutes to bring, in which the sink would see no progress.
std::size_t MultiplyJob::blocks_to_wait_for() const {
  constexpr std::size_t bytes_max = 16 * mebibyte;
  return has_accelerator_ ? divide_up(bytes_max, shape().formats().data.bytes()) : SIZE_MAX;
}

// The work order leaves out the blocks that other holders are expected to cover.
double MultiplyJob::seconds_left(const RateModel& rates) const {
  return seconds_for(blocks_to_do().size(), shape().formats().data, x_, rates);
}

}  // namespace prorata
