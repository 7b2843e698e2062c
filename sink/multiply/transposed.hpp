#pragma once

#include "sink/catalog/stored_part.hpp"

namespace prorata {

// The transpose of some rows of a part, from `first_row` on, times `y`, in float64. It may throw StartOver.
Task<Product> multiply_transposed(StoredPart& part, std::size_t first_row, const MatrixView& y);

}  // namespace prorata
