#pragma once

#include <cstddef>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"

namespace prorata {

bool is_matrix_market(std::string_view text);

// Coordinates give a sparse matrix, for which `bytes_max` is as in require_sides_within(). Throws InputError with the
// line.
Array parse_matrix_market(std::string_view text, std::size_t bytes_max);

void write_matrix_market(AtomicFile& file, const MatrixView& matrix);    // as an array
void write_matrix_market(AtomicFile& file, const SparseMatrix& matrix);  // as coordinates

}  // namespace prorata
