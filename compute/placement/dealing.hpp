#pragma once

#include <cstddef>
#include <span>

#include "compute/coding/code.hpp"

namespace prorata {

// The holder of each block, stripe by stripe, such that holder i has data[i] data blocks and parity[i]
// parity blocks, never two in a stripe. The counts sum to k and r times the number of stripes, and no
// holder has more blocks than there are stripes.
//
// Each holder's blocks are spread evenly over the stripes, and the parity that covers them over the other
// holders, so that any tail of anyone's work can be shared out in proportion.
ByBlock<HolderId> deal(const Code& code, std::span<const std::size_t> data, std::span<const std::size_t> parity);

}  // namespace prorata
