#pragma once

#include "compute/blocks/block_kind.hpp"

namespace prorata {

// Row-major blocks of float or double, multiplied by BLAS.
template <typename T>
const BlockKind& dense_blocks();

}  // namespace prorata
