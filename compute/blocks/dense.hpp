#pragma once

#include "compute/blocks/block_kind.hpp"

namespace prorata {

// Row-major blocks of any storage type.
const BlockKind& dense_blocks();

}  // namespace prorata
