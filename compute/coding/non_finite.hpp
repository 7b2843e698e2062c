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

// Adds the terms that involve A's special entries. `x` is the caller's X.
void add_terms_of_a(const Matrix& product, std::span<const SpecialEntry> special_in_a, const MatrixView& x);

// The indices, ascending, of A's columns that multiply an infinity in X. Their signs decide between +inf, -inf and NaN.
std::vector<std::size_t> columns_meeting_infinity(std::span<const SpecialEntry> special_in_x);

// Adds the terms of X's special entries. Row i of `a_columns` is column columns_meeting_infinity()[i] of A.
void add_terms_of_x(const Matrix& product, std::span<const SpecialEntry> special_in_x, const RowSelection& a_columns);

}  // namespace prorata
