#pragma once

#include <optional>
#include <vector>

#include "compute/blocks/block_kind.hpp"

namespace prorata {

// Blocks of A to multiply by X, in as few kernel calls as their places in memory allow.
struct Batch {
  // In a SUMMA job `x` is only a panel of X's rows. The product with any panel but the first is added to the result.
  struct Panel {
    std::size_t first_row = 0;
    Matrix sums{};  // optional for float32: the result so far in float64, to which the product is added instead
  };

  std::vector<Bytes> blocks;
  BlockFormat format;
  Matrix x;
  Matrix result;  // the blocks' results, one below the other
  std::optional<Panel> panel{};
  Arithmetic arithmetic = Arithmetic::native;
};

// Cuts the result into up to `parts` pieces, one for each thread, along its longer side so as to repeat least packing.
std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts);

// Computes one piece of the result on the calling thread. Pieces may be computed concurrently.
inline void multiply(const Batch& batch, const Rectangle& piece) {
  batch.format.kind().multiply(batch, piece, cpu_device());
}
inline void multiply(const Batch& batch) { multiply(batch, split_batch(batch, 1).front()); }

}  // namespace prorata
