#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "compute/kernels/elements.hpp"

namespace prorata {

// Some blocks of A, to be multiplied by X in as few BLAS calls as their places in memory allow.
struct Batch {
  std::vector<Bytes> blocks;  // each block_rows x x.rows
  std::size_t block_rows = 0;
  Matrix x;
  Matrix result;  // the blocks' results, one below the other

  // If `x` is only a panel of X's rows. Any but the first is added to the result.
  struct Panel {
    std::size_t first_row = 0;
    std::size_t depth = 0;  // of all of X, and so of the blocks
    Matrix sums{};          // optional for float32: the result so far in float64, to which the panel is added instead
  };
  std::optional<Panel> panel{};
  Arithmetic arithmetic = Arithmetic::native;
};

// Cuts a batch's result into up to `parts` pieces for as many threads, along its longer side, so that
// they duplicate the least packing.
std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts);

// Computes one piece of the result on the calling thread. Pieces may be computed concurrently.
void multiply(const Batch& batch, const Rectangle& piece);
void multiply(const Batch& batch);

// Tells OpenBLAS to keep to the calling thread. Call it before the first product.
void use_single_threaded_blas();

// The kernel that OpenBLAS chose for this CPU, such as "Haswell".
std::string blas_kernel_name();

}  // namespace prorata
