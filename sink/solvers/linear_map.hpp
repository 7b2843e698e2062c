#pragma once

#include <Eigen/Core>
#include <functional>

namespace prorata {

// Some columns, of any height. They are row-major, as the operands and results of products are.
using Block = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A matrix that is known only by its products.
struct LinearMap {
  Eigen::Index rows = 0;
  Eigen::Index columns = 0;
  std::function<Block(const Block&)> times;
  std::function<Block(const Block&)> transpose_times;
  double noise = 0;  // about the norm of the rounding error in a product with a vector of norm 1

  // A direction that the matrix shrinks to this length cannot be told from one that it takes to zero.
  [[nodiscard]] double negligible() const { return 16 * noise; }
  [[nodiscard]] LinearMap transposed() const { return {columns, rows, transpose_times, times, noise}; }
};

}  // namespace prorata
