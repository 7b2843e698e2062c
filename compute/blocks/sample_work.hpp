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

// The matrix product that an agent times itself on: a few milliseconds on each thread.
Batch timing_batch(Precision precision, std::size_t threads, const Device& device = cpu_device());

// The same forward batch with X in Strips: in any case, or only if a job would keep it so.
Batch with_x_in_strips(Batch batch);
Batch as_in_a_job(const Batch& batch, const Device& device = cpu_device());

}  // namespace prorata
