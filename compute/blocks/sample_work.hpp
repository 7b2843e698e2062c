#pragma once

#include <cstddef>

#include "compute/blocks/batch.hpp"

namespace prorata {

// A product of small whole numbers, which every correct kernel gets exactly.
Batch sample_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns);

// The same for the transpose of `rows` x `depth` entries.
Batch sample_transposed_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth,
                              std::size_t columns);

// The same for one sparse block, with 0 to 2 * `row_entries` entries in a row, or its transpose.
Batch sample_sparse_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth,
                          std::size_t columns, std::size_t row_entries, bool is_transposed = false);

// A sample with that many copies of its one block.
Batch repeated(Batch sample, std::size_t blocks);

// The largest relative error in some rows of a sample's result, against plain loops.
double sample_error(const Batch& batch, RowRange rows);
inline bool is_exact(const Batch& batch) { return sample_error(batch, {0, batch.result.rows}) == 0; }
// Whether the first and the last row are right but for rounding, in a sample that is too large to check whole.
bool seems_right(const Batch& batch);

// The matrix product that an agent times itself on: a few milliseconds on each thread.
Batch timing_batch(Precision precision, std::size_t threads, const Device& device = cpu_device());

// The same forward batch with X in Strips: in any case, or only if a job would keep it so.
Batch with_x_in_strips(Batch batch);
Batch as_in_a_job(const Batch& batch, const Device& device = cpu_device());

}  // namespace prorata
