#include "agent/jobs/transpose_job.hpp"

#include <algorithm>
#include <set>

#include "agent/jobs/batch_size.hpp"
#include "base/limits.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

std::size_t weight_rows_of(const ShardShape& shape, const TransposeSpec& spec) {
  std::size_t rows = 0;
  for (const std::vector<BlockId>& group : spec.groups) rows += shape.layout.height_of(group);
  return rows;
}

std::size_t sum_bytes_of(const ShardShape& shape, const TransposeSpec& spec) {
  return saturating_product({shape.depth, TransposeJob::columns_of(shape, spec), sizeof(double)});
}

}  // namespace

std::size_t TransposeJob::columns_of(const ShardShape& shape, const TransposeSpec& spec) {
  return spec.weights_bytes / (weight_rows_of(shape, spec) * size_of(shape.precision));
}

MemoryNeeds TransposeJob::needs(const JobSetup& setup, const TransposeSpec& spec) {
  const ShardShape& shape = setup.shape;
  std::set<BlockId> seen;
  for (const std::vector<BlockId>& group : spec.groups) {
    for (const BlockId block : group)
      require(shape.layout.is_held_by(block, shape.holder) && seen.insert(block).second, "its own blocks, each once");
  }
  require(spec.weights_bytes % (weight_rows_of(shape, spec) * size_of(shape.precision)) == 0 &&
              columns_of(shape, spec) <= limits::dimension,
          "weights that suit the blocks");
  MemoryNeeds needs = needs_for_results(setup, 0, sum_bytes_of(shape, spec));
  needs.is_indivisible = columns_of(shape, spec) == 1;
  return needs;
}

TransposeJob::TransposeJob(const JobSetup& setup, const TransposeSpec& spec)
    : ResultJob(setup, {setup.open.piece_bytes, sum_bytes_of(setup.shape, spec)}),
      arithmetic_(spec.arithmetic),
      weights_{input_.share(), shape().precision, weight_rows_of(shape(), spec), columns_of(shape(), spec)} {
  for (std::size_t row = 0; const std::vector<BlockId>& blocks : spec.groups) {
    groups_[blocks.front()] = {.blocks = blocks, .first_row = row};
    row += shape().layout.height_of(blocks);
  }
}

std::vector<BlockId> TransposeJob::order_by(const Progress& progress) const {
  std::vector<BlockId> order;
  for (const auto& [first, group] : groups_) {
    if (!progress.arrived[first]) order.push_back(first);
  }
  return order;
}

std::optional<Batch> TransposeJob::start_batch(const BatchLimit& limit) {
  std::vector<BlockId> wanted = has_input() ? blocks_to_do() : std::vector<BlockId>();
  std::erase_if(wanted, [&](BlockId first) {
    return !std::ranges::all_of(groups_.at(first).blocks, [&](BlockId block) { return shard_->has(block); });
  });
  if (!sum_.data || std::ranges::count(wanted, current_) == 0) {
    if (wanted.empty() || !fits_window(chunking_.object_bytes)) return std::nullopt;
    current_ = wanted.front();
    blocks_added_ = 0;
    sum_ = zero_matrix(Precision::float64, shape().depth, weights_.columns);
  }
  const Group& group = groups_.at(current_);
  std::span left = std::span(group.blocks).subspan(blocks_added_);
  left = left.first(shape().formats().count_alike(left));
  const std::size_t most =
      batch_size(left.size(), shape().formats().data, weights_.precision, weights_.columns, limit).most;
  left = left.first(std::min(left.size(), most));
  computing_.assign(left.begin(), left.end());

  const std::size_t rows_added = shape().layout.height_of(std::span(group.blocks).first(blocks_added_));
  Matrix weights = rows_of(weights_, {group.first_row + rows_added, shape().layout.height_of(left)});
  if (arithmetic_ == Arithmetic::extended) {
    const Matrix narrow = std::exchange(weights, allocate_matrix(Precision::float64, weights.rows, weights.columns));
    gather({narrow.view()}, {{0, narrow.rows}, 0, narrow.columns}, weights.elements<double>());
  }
  Batch batch = shard_->batch(left, weights, sum_);
  batch.is_transposed = true;
  return batch;
}

void TransposeJob::finish_batch(const Batch& /*batch*/, Outbox& outbox) {
  blocks_added_ += std::exchange(computing_, {}).size();
  if (blocks_added_ == groups_.at(current_).blocks.size())
    send_results(std::span(&current_, 1), bytes_of(std::exchange(sum_, {})), outbox);
}

double TransposeJob::seconds_left(const RateModel& rates) const {
  std::size_t blocks = 0;
  for (const BlockId first : blocks_to_do()) blocks += groups_.at(first).blocks.size();
  return seconds_for(blocks, shape().formats().data, weights_, rates);
}

}  // namespace prorata
