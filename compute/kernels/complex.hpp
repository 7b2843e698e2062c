#pragma once

#include "compute/kernels/elements.hpp"

// Agents know only real numbers. To them an m x d complex matrix is the m x 2d real one of its interleaved parts.
namespace prorata {

struct Interleaved {
  MatrixView view;
  Matrix copy{};  // which `view` shows, unless the parts were in that order already
};

// A real matrix gets imaginary parts of zero.
Interleaved interleaved(const MatrixView& matrix);

Matrix as_complex(Matrix interleaved);

// What multiplies an interleaved A to give the interleaved A X: for each row x of X, the interleaved x and i x.
Matrix factor_for_interleaved(const MatrixView& x);

// The transpose of A times Y, from the transpose of the interleaved A times the interleaved Y.
Matrix transposed_product_from(const Matrix& of_interleaved);

void conjugate(const Matrix& complex);

}  // namespace prorata
