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
  // Then `x` has a row for each row of the blocks, and their transpose times `x` is added to `result`, a float64.
  bool is_transposed = false;
  std::vector<std::size_t> heights{};  // of sparse blocks
  std::optional<Strips> x_strips{};    // unless `x` is row-major

  [[nodiscard]] std::size_t rows() const { return is_transposed ? x.rows : result.rows; }
  [[nodiscard]] std::size_t depth() const { return is_transposed ? result.rows : x.rows; }
};

// How to keep an X of this shape for a series of batches, unless row-major is best.
inline std::optional<Strips> strips_for(const BlockFormat& format, const Matrix& x, Arithmetic arithmetic,
                                        const Device& device = cpu_device()) {
  if (format.is_sparse() || arithmetic != Arithmetic::native || !device.prefers_strips(x.rows, x.columns))
    return std::nullopt;
  return Strips{x.rows, x.columns * size_of(x.precision)};
}

// Cuts the result into up to `parts` pieces, one for each thread, along its longer side so as to repeat least packing.
// The pieces of a transposed batch are instead those of its blocks.
std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts);

// Has `add_to` add to the part of a transposed batch's result that belongs to `piece`. It is given zeros of its own,
// whose sums are added afterwards, if it is to work `apart` or if other threads add to the same part.
void add_to_result(const Batch& batch, const Rectangle& piece, bool apart,
                   const std::function<void(double* sums)>& add_to);

// Computes one piece of the result on the calling thread. Pieces may be computed concurrently.
inline void multiply(const Batch& batch, const Rectangle& piece) {
  const BlockKind& kind = batch.format.kind();
  batch.is_transposed ? kind.multiply_transposed(batch, piece, cpu_device())
                      : kind.multiply(batch, piece, cpu_device());
}
inline void multiply(const Batch& batch) { multiply(batch, split_batch(batch, 1).front()); }

}  // namespace prorata
