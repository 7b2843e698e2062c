#include "agent/jobs/summa_job.hpp"

#include <algorithm>

#include "agent/jobs/batch_size.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

std::size_t rows_in(const ShardShape& shape) {
  return shape.layout.blocks_of(shape.holder).size() * shape.layout.block_rows;
}

}  // namespace

MemoryNeeds SummaJob::needs(const JobSetup& setup, const SummaSpec& spec) {
  const ShardShape& a = setup.shape;
  const SourcePart& b = spec.source;
  require(!a.layout.is_sparse() && !b.surviving.layout.is_sparse(), "dense operands");
  const std::size_t panel_bytes = PanelFeed::panel_bytes(spec, a.precision);
  require(
      b.surviving.layout.rows == a.depth && spec.inputs_bytes == SummaInputs::bytes_for(a.depth, b.depth, a.precision),
      "a right operand that suits the blocks");
  require(spec.ring.size() == a.layout.holders && spec.panel_blocks >= 1 &&
              spec.panel_blocks <= b.surviving.layout.data_count(),
          "a ring that suits both operands");
  require(panel_bytes / setup.open.piece_bytes <= pieces_max, "pieces that are large enough for a panel");
  return {.kept = saturating_product({rows_in(a), summa_row_bytes(a.depth, b.depth, a.precision)}) +
                  SummaEvidence::bytes_for(0, b.depth, a.precision) + (SummaSpec::panels_held * panel_bytes),
          .least_working = b.working_bytes()};
}

SummaJob::SummaJob(const JobSetup& setup, const SummaSpec& spec)
    : Job(setup),
      bytes_(working_bytes_ + input_.size() + needs(setup, spec).kept),
      result_(std::make_shared<Shard>(ShardShape{shape().layout, shape().holder, shape().precision, spec.source.depth},
                                      Shard::Life::lasting)),
      feed_({id_, Content::summa_panels, id_, setup.open.piece_bytes}, spec, shape(), setup.reader(), setup.now),
      inputs_(SummaInputs::within(input_, shape().depth, spec.source.depth, shape().precision)),
      evidence_(Bytes::allocate(SummaEvidence::bytes_for(rows_in(shape()), spec.source.depth, shape().precision))),
      checksums_(spec.source.depth),
      is_done_(shard_->blocks().empty()) {
  if (is_done_) std::ranges::fill(evidence_.span(), std::byte{0});
  if (!sums_in_float64(shape().precision, shape().depth)) return;
  const std::size_t rows = rows_in(shape());
  sums_ = {Bytes::allocate(rows * spec.source.depth * sizeof(double)).share(), Precision::float64, rows,
           spec.source.depth};
}

bool SummaJob::serve(const Recipient& to, const Pull& pull, Outbox& outbox) {
  if (pull.content == Content::summa_panels) feed_.receive(to, pull);
  const bool has_evidence = pull.content == Content::summa_evidence && is_done_;
  if (has_evidence) serve_object(pull, to, evidence_, outbox);
  return has_evidence || pull.content == Content::summa_panels;
}

void SummaJob::transfer(std::optional<double> /*busy_rate*/, Instant now, Outbox& outbox) {
  input_download_.pull(single_object, now, outbox);
  feed_.step(has_input() ? inputs_.factors : std::span<double>(), now, outbox);
}

std::optional<Batch> SummaJob::start_batch(const BatchLimit& limit) {
  if (!has_input() || is_done_) return std::nullopt;
  if (feed_.panels_done() == feed_.panels()) {
    computing_ = shard_->blocks();
    const auto evidence = SummaEvidence::within(evidence_, rows_in(shape()), result_->shape().depth, shape().precision);
    Batch probing = result_->batch(computing_, inputs_.probes, evidence.probed);
    probing.arithmetic = Arithmetic::extended;
    return probing;
  }
  const std::optional<Matrix> panel = feed_.current();
  if (!panel) return std::nullopt;
  const RowRange rows = feed_.current_rows();
  if (blocks_done_ == 0)
    checksums_.add(inputs_.checksums.subspan(rows.first, rows.count), panel->data.get(), panel->precision);

  const std::size_t block_rows = shape().layout.block_rows;
  std::span left = std::span(shard_->blocks()).subspan(blocks_done_);
  left = left.first(shape().formats().count_alike(left));
  const std::size_t most = batch_size(left.size(), {shape().packing.storage, block_rows, rows.count}, panel->precision,
                                      panel->columns, limit)
                               .most;
  const std::span blocks = left.first(divide_up(left.size(), divide_up(left.size(), most)));
  computing_.assign(blocks.begin(), blocks.end());
  const RowRange made{.first = blocks_done_ * block_rows, .count = blocks.size() * block_rows};
  // The result's blocks lie end to end, and the batch keeps all of them alive.
  const std::shared_ptr<void> first(result_, result_->block(blocks.front()).data());
  Batch batch = shard_->batch(blocks, *panel, {first, panel->precision, made.count, panel->columns});
  batch.panel = {.first_row = rows.first, .sums = sums_.data ? rows_of(sums_, made) : Matrix()};
  return batch;
}

void SummaJob::finish_batch(const Batch& batch, Outbox& /*outbox*/) {
  computing_.clear();
  if (batch.panel) {
    blocks_done_ = (blocks_done_ + batch.blocks.size()) % shard_->blocks().size();
    if (blocks_done_ == 0) feed_.advance();
    return;
  }
  sums_ = {};
  std::ranges::copy(checksums_.sums(), evidence_.as<Checksums>());
  is_done_ = true;
}

void SummaJob::keep_only_result() {
  if (is_done_) feed_.drop_panels();
  bytes_ = lasting_bytes();
}

double SummaJob::progress() const {
  return (real(feed_.panels_done()) + (real(blocks_done_) / real(shard_->blocks().size() + 1))) / real(feed_.panels());
}

double SummaJob::seconds_left(const RateModel& rates) const {
  const std::size_t columns = result_->shape().depth;
  return (1 - progress()) * work_of(rows_in(shape()), shape().depth, columns) /
         rates.rate(work_kind(shape().precision, columns));
}

}  // namespace prorata
