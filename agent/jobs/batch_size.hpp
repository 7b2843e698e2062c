#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "agent/timing.hpp"
#include "base/numbers.hpp"
#include "compute/blocks/batch.hpp"
#include "consensus/rate_model.hpp"

namespace prorata {

inline WorkKind work_kind(const BlockFormat& format, Precision precision, std::size_t columns) {
  return format.is_sparse() ? WorkKind::sparse : work_kind(precision, columns);
}
inline WorkKind work_kind(const Batch& batch) { return work_kind(batch.format, batch.x.precision, batch.x.columns); }

inline double work_of_block(const BlockFormat& format, Precision precision, std::size_t columns) {
  return format.is_sparse() ? sparse_work_of(precision, format.entries(), columns)
                            : work_of(format.storage, precision, format.entries(), 1, columns);
}

inline double seconds_for(std::size_t blocks, const BlockFormat& format, const Matrix& x, const RateModel& rates) {
  return real(blocks) * work_of_block(format, x.precision, x.columns) /
         rates.rate(work_kind(format, x.precision, x.columns));
}

// What an agent can afford for its next batch, which cannot be cancelled, and shows no progress until it ends.
struct BatchLimit {
  const RateModel& rates;
  bool is_shared = false;  // with other sinks, whose jobs must each wait for a batch
};

// How many blocks go into one batch: many at first, because BLAS and the network are faster on big pieces, and few near
// the end, so that little work is wasted when another holder delivers first.
struct BatchSize {
  std::size_t least = 1;  // below this, overheads show
  std::size_t wanted = 1;
  std::size_t most = 1;
};

inline BatchSize batch_size(std::size_t blocks_left, const BlockFormat& format, Precision precision,
                            std::size_t columns, const BatchLimit& limit) {
  constexpr std::size_t rows_to_repay_x = 96;  // each batch reads all of X
  // At full speed. A result message costs about 0.1 ms, and a launch on a GPU may cost more.
  const double shortest_seconds = std::max(10e-3, 20 * limit.rates.launch_seconds());

  const WorkKind kind = work_kind(format, precision, columns);
  const double block_work = work_of_block(format, precision, columns);
  const std::size_t rows_min = format.is_sparse() ? 1 : std::min(columns, rows_to_repay_x);
  const auto blocks_in = [&](double work) {
    return static_cast<std::size_t>(std::min(work / block_work, real(blocks_left)));
  };
  const std::size_t efficient =
      std::max(divide_up(rows_min, format.rows), blocks_in(shortest_seconds * limit.rates.rate_at_start(kind)));
  const std::size_t timely = blocks_in(to_seconds(limit.is_shared ? timing::shared_batch_max : timing::batch_max) *
                                       limit.rates.observed_rate(kind));
  // A short wait for the others is worth batches of half the efficient size.
  const std::size_t most = std::max(timely, limit.is_shared ? divide_up(efficient, 2) : efficient);
  const std::size_t least = std::min(efficient, most);
  const std::size_t wanted = std::clamp(divide_up(blocks_left, 2), least, most);
  const bool would_leave_a_sliver = blocks_left < wanted + divide_up(least, 2);
  return {.least = std::min(least, blocks_left), .wanted = would_leave_a_sliver ? blocks_left : wanted, .most = most};
}

inline double work_of_call(const Batch& batch) {
  if (batch.format.is_sparse())
    return real(batch.blocks.size()) * work_of_block(batch.format, batch.x.precision, batch.x.columns);
  return work_of_call(batch.format.storage, batch.x.precision, batch.rows(), batch.depth(), batch.x.columns);
}

}  // namespace prorata
