#pragma once

#include "compute/sparse/compressed.hpp"
#include "sink/formats/array.hpp"

// What the readers of sparse files share. Each throws InputError if something would take more than `bytes_max`.
namespace prorata {

// A few bytes of a file can claim any size, and rows and columns take memory even if they have no entries.
void require_sides_within(const MatrixView& shape, std::size_t bytes_max);

// For entries that are yet to be sorted.
void require_entries_within(std::size_t entries, std::size_t bytes_max);

// Leaves a dense array as it is.
Array made_dense(Array array, std::size_t bytes_max);

// Whether a sparse matrix would take less memory as a dense one of that type.
bool is_smaller_dense(const MatrixView& sparse, Storage storage);

// `kept` are ascending.
HeldView sparse_columns_of(const MatrixView& sparse, std::span<const std::size_t> kept);

}  // namespace prorata
