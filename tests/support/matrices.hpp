#pragma once

#include <cstddef>
#include <functional>

#include "base/random.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/sparse/compressed.hpp"
#include "topology/overlay.hpp"

namespace prorata::test {

// Gaussian, with each row scaled by a power of ten of up to `decades` either way.
Matrix random_matrix(Random& random, Precision precision, std::size_t rows, std::size_t columns, double decades = 0);

// Values that `storage` holds. Integers are of about one size, so that all rows have about the same error bound.
Matrix random_entries(Random& random, Storage storage, Precision precision, std::size_t rows, std::size_t columns);

// The matrix as if its elements were of a type that holds all of its values.
MatrixView view_as(const Matrix& matrix, Storage storage);

// Sets most entries to zero, but leaves some rows full and some empty.
void thin_out(Random& random, const Matrix& matrix);
// The entries that are not zero, in the same type.
HeldView sparse_of(const MatrixView& dense);

Matrix matrix_of(Precision precision, std::size_t rows, std::size_t columns,
                 const std::function<double(std::size_t, std::size_t)>& value);
Matrix constant_matrix(Precision precision, std::size_t rows, std::size_t columns, double value);

void set_element(const Matrix& matrix, std::size_t row, std::size_t column, double value);

// The largest |error_ij| / (eps * norm(A_i) * norm(X_j)) against plain loops in long double. Where those give a
// zero bound or a non-finite entry, the product must match them exactly, or this is infinite. The zeros of a
// sparse A take no part.
double scaled_error(const Matrix& product, const MatrixView& given, const MatrixView& x);

// The same for the transpose of A times Y, with the sum of |y_ij| * norm(A_i) over all rows in place of the two norms.
double transposed_error(const Matrix& product, const MatrixView& given, const MatrixView& y);

// The largest |error_ij| / (eps * norm(A_i) * norm(B)), with the Frobenius norm of B, for finite operands.
double error_beside_all_of_b(const Matrix& product, const MatrixView& a, const MatrixView& b);

// The largest error of the moments of A's columns: of a mean over the standard deviation, and of a scatter relatively.
double moments_error(std::span<const Moments> found, const MatrixView& a);

// Gives `length` rows at a time, or columns with axis 1.
NextPiece pieces_of(const MatrixView& matrix, std::size_t length, int axis = 0);

// Strongly connected, with one-way links.
Overlay random_overlay(Random& random, std::size_t nodes);

}  // namespace prorata::test
