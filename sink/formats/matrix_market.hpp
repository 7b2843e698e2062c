#pragma once

#include <cstddef>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"

namespace prorata {

bool is_matrix_market(std::string_view text);

// A sparse matrix is made dense, unless that takes more than `bytes_max`. Throws InputError with the line.
Array parse_matrix_market(std::string_view text, std::size_t bytes_max);

void write_matrix_market(AtomicFile& file, const MatrixView& matrix);

}  // namespace prorata
