#include "agent/jobs/summa_job.hpp"

#include <algorithm>

#include "agent/jobs/batch_size.hpp"

namespace prorata {
namespace {

ShardShape shape_of_result(ShardShape left, std::size_t columns) {
  left.depth = columns;
  return left;
}

std::size_t rows_in(const ShardShape& shape) {
  return shape.layout.blocks_of(shape.holder).size() * shape.layout.block_rows;
}

std::size_t evidence_bytes(const ShardShape& result) {
  return SummaEvidence::bytes_for(rows_in(result), result.depth, result.precision);
}

}  // namespace

std::size_t SummaWork::bytes_for(const Open& open, const ShardShape& left) {
  const ShardShape result = shape_of_result(left, open.source ? open.source->depth : 0);
  return saturating_product({rows_in(left), summa_row_bytes(left.depth, result.depth, left.precision)}) +
         SummaEvidence::bytes_for(0, result.depth, left.precision) +
         (RingPlan::panels_held * PanelFeed::panel_bytes(open, left.precision));
}

SummaWork::SummaWork(const Open& open, std::shared_ptr<const Shard> left, PartReader right, Bytes inputs, Instant now)
    : left_(std::move(left)),
      result_(std::make_shared<Shard>(shape_of_result(left_->shape(), right.source().depth), Shard::Life::lasting)),
      feed_(open, left_->shape(), std::move(right), now),
      held_inputs_(std::move(inputs)),
      inputs_(
          SummaInputs::within(held_inputs_, left_->shape().depth, result_->shape().depth, left_->shape().precision)),
      evidence_(Bytes::allocate(evidence_bytes(result_->shape()))),
      checksums_(result_->shape().depth) {
  if (const ShardShape& shape = left_->shape(); sums_in_float64(shape.precision, shape.depth)) {
    const std::size_t columns = result_->shape().depth;
    const Bytes sums = Bytes::allocate(rows_in(shape) * columns * sizeof(double));
    sums_ = {.data = sums.share(), .precision = Precision::float64, .rows = rows_in(shape), .columns = columns};
  }
  if (!left_->blocks().empty()) return;
  std::ranges::fill(evidence_.span(), std::byte{0});
  result_->manifest = evidence_;
}

void SummaWork::step(bool has_inputs, Instant now, Outbox& outbox) {
  has_inputs_ = has_inputs;
  feed_.step(has_inputs ? inputs_.factors : std::span<double>(), now, outbox);
}

std::optional<Batch> SummaWork::start_batch(const RateModel& rates, std::vector<BlockId>& blocks) {
  if (!has_inputs_ || result()) return std::nullopt;
  if (feed_.panels_done() == feed_.panels()) {
    blocks = left_->blocks();
    return probing();
  }
  const std::optional<Matrix> panel = feed_.current();
  if (!panel) return std::nullopt;
  const RowRange rows = feed_.current_rows();
  if (blocks_done_ == 0)
    checksums_.add(inputs_.checksums.subspan(rows.first, rows.count), panel->data.get(), panel->precision);

  const std::size_t block_rows = left_->shape().layout.block_rows;
  const std::span left = std::span(left_->blocks()).subspan(blocks_done_);
  const std::size_t most =
      batch_size(left.size(), block_rows, rows.count, panel->columns, panel->precision, rates).most;
  const std::span now = left.first(divide_up(left.size(), divide_up(left.size(), most)));
  blocks.assign(now.begin(), now.end());
  const Matrix sums = sums_.data ? rows_of(sums_, {blocks_done_ * block_rows, now.size() * block_rows}) : Matrix();
  // The result's blocks lie end to end, and the batch keeps all of them alive.
  const std::shared_ptr<void> first(result_, result_->block(now.front()).data());
  Batch batch{.blocks = {},
              .block_rows = block_rows,
              .x = *panel,
              .result = {.data = first,
                         .precision = panel->precision,
                         .rows = now.size() * block_rows,
                         .columns = panel->columns},
              .panel = Batch::Panel{.first_row = rows.first, .depth = left_->shape().depth, .sums = sums}};
  for (const BlockId block : now) batch.blocks.push_back(left_->block(block));
  return batch;
}

void SummaWork::finish_batch(const Batch& batch) {
  if (!batch.panel) {
    sums_ = {};
    std::ranges::copy(checksums_.sums(), evidence_.as<Checksums>());
    result_->manifest = evidence_;
    return;
  }
  blocks_done_ = (blocks_done_ + batch.blocks.size()) % left_->blocks().size();
  if (blocks_done_ == 0) feed_.advance();
}

double SummaWork::progress() const {
  return (real(feed_.panels_done()) + (real(blocks_done_) / real(left_->blocks().size() + 1))) / real(feed_.panels());
}

double SummaWork::seconds_left(const RateModel& rates) const {
  const ShardShape& shape = left_->shape();
  const std::size_t columns = result_->shape().depth;
  return (1 - progress()) * work_of(rows_in(shape), shape.depth, columns) /
         rates.rate(work_kind(shape.precision, columns));
}

Batch SummaWork::probing() const {
  const ShardShape& shape = result_->shape();
  Batch batch{.blocks = {},
              .block_rows = shape.layout.block_rows,
              .x = inputs_.probes,
              .result = SummaEvidence::within(evidence_, rows_in(shape), shape.depth, shape.precision).probed,
              .arithmetic = Arithmetic::extended};
  for (const BlockId block : result_->blocks()) batch.blocks.push_back(result_->block(block));
  return batch;
}

}  // namespace prorata
