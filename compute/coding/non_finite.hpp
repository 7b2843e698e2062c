#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/coding/scaling.hpp"

// The code and the check work on the finite entries alone. These functions add the infinite and NaN terms
// to the finished product, which makes each entry that has one what IEEE arithmetic makes it.
namespace prorata {

// Those of entries in row-major order that are in `rows`.
std::span<const SpecialEntry> special_entries_in(std::span<const SpecialEntry> all, RowRange rows);
std::vector<SpecialEntry> non_finite_entries_of(const MatrixView& matrix);

// Adds the terms that involve A's special entries. `x` is the caller's X. The entries go by `subrows`, and the
// product by rows.
void add_terms_of_a(const Matrix& product, std::span<const SpecialEntry> special_in_a, const MatrixView& x,
                    const Subrows& subrows = {});

// The indices, ascending, of A's columns that multiply an infinity in X. Their signs decide between +inf, -inf and NaN.
std::vector<std::size_t> columns_meeting_infinity(std::span<const SpecialEntry> special_in_x);

// Adds the terms of X's special entries. Row i of `a_columns` is column columns_meeting_infinity()[i] of A.
void add_terms_of_x(const Matrix& product, std::span<const SpecialEntry> special_in_x, const RowSelection& a_columns);

// Adds the terms of X's special entries to the product of a sparse matrix, or of its transpose. They meet only the
// entries that the matrix lists, as in SciPy.
class SparseSpecialTerms {
 public:
  SparseSpecialTerms(Matrix product, std::vector<SpecialEntry> special_in_x);

  // The rows of X that have any. They belong to the matrix's columns, or in a transposed product to its rows.
  [[nodiscard]] std::vector<std::size_t> rows_of_x() const;
  // `entry` multiplies row `inner` of X, for row `outer` of the product.
  void add(std::size_t outer, std::size_t inner, double entry) const;

 private:
  Matrix product_;
  std::vector<SpecialEntry> special_in_x_;  // by row
};

}  // namespace prorata
