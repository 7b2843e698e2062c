#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/numbers.hpp"
#include "prorata/matrix.hpp"

namespace prorata {

template <typename Action>
decltype(auto) with_element_type(Precision precision, Action action) {
  if (precision == Precision::float32) return action.template operator()<float>();
  return action.template operator()<double>();
}

constexpr double epsilon_of(Precision precision) {
  return precision == Precision::float64 ? std::numeric_limits<double>::epsilon()
                                         : static_cast<double>(std::numeric_limits<float>::epsilon());
}

constexpr Precision common_precision(Precision left, Precision right) {
  return left == right ? left : Precision::float64;
}

// How agents compute a float32 product; float64 products ignore this. The numbers go on the wire.
enum class Arithmetic : std::uint8_t {
  native = 0,    // float32 for runs of up to `float32_run` terms, whose sums are added in float64
  extended = 1,  // float64 throughout, rounded once at the end; two to three times slower
};

// The most terms that are summed in float32, so that the rounding error does not grow with the depth of a product.
inline constexpr std::size_t float32_run = 2048;

using RowRange = Range;

// What two ranges have in common. It may be empty.
inline RowRange overlap(RowRange left, RowRange right) {
  const std::size_t first = std::max(left.first, right.first);
  return {first, minus_or_zero(std::min(left.end(), right.end()), first)};
}

std::size_t count_in(std::span<const RowRange> ranges);

// Consecutive ranges of at most `most` that cover `whole`.
std::vector<RowRange> split(RowRange whole, std::size_t most);

// Cuts ranges into groups of at most `most` indices, and of at most `ranges_max` ranges.
std::vector<std::vector<RowRange>> in_groups(std::span<const RowRange> ranges, std::size_t most,
                                             std::size_t ranges_max = SIZE_MAX);
// Ascending indices as ranges.
std::vector<RowRange> as_ranges(std::span<const std::size_t> indices);

struct Rectangle {
  RowRange rows;
  std::size_t first_column = 0;
  std::size_t columns = 0;
};

// Some rows of a matrix, in place.
struct RowSelection {
  MatrixView matrix;
  std::span<const std::size_t> chosen{};  // empty: all of them

  [[nodiscard]] std::size_t rows() const { return chosen.empty() ? matrix.rows : chosen.size(); }
  [[nodiscard]] std::size_t source_row(std::size_t row) const { return chosen.empty() ? row : chosen[row]; }
};

// Copies `part` into row-major doubles, whatever the source's order and precision. The source must be real.
void gather(const RowSelection& source, const Rectangle& part, double* out);

double element_at(const MatrixView& matrix, std::size_t row, std::size_t column);

// How many rows to gather at once: few enough to stay in cache, yet whole cache lines of a column-major source.
std::size_t panel_rows(std::size_t columns);

// Gathers `rows` of the source a panel at a time, and calls `action` with each panel's rows and values.
void for_each_panel(const RowSelection& source, RowRange rows,
                    const std::function<void(RowRange, std::span<double>)>& action);

// allocate_matrix() and zero_matrix() throw InputError if the machine cannot hold the matrix.
Matrix allocate_matrix(Precision precision, std::size_t rows, std::size_t columns, bool is_complex = false);
Matrix zero_matrix(Precision precision, std::size_t rows, std::size_t columns, bool is_complex = false);

Bytes bytes_of(const Matrix& matrix);
Matrix rows_of(const Matrix& matrix, RowRange rows);  // shares the elements
Matrix copy_of(const MatrixView& source, std::span<const std::size_t> chosen_rows = {});

// Of a sparse matrix, only whole rows can be taken. All else in this file is for dense ones.
MatrixView part_of(const MatrixView& matrix, const Rectangle& part);
MatrixView columns_of(const MatrixView& matrix, std::size_t first, std::size_t count);

// Some rows of a matrix, or with axis 1, some columns.
MatrixView slice_of(const MatrixView& matrix, int axis, RowRange range);
// The real parts of a complex matrix, or its imaginary parts.
MatrixView parts_of(const MatrixView& complex, bool are_imaginary);

inline std::size_t entry_bytes(const MatrixView& matrix) {
  return size_of(matrix.storage.value_or(storage_of(matrix.precision))) * (matrix.is_complex ? 2 : 1);
}

// Copies the elements as they are, to rows that are `row_stride` elements apart. The source must have no `convert`.
void copy_bits(const MatrixView& source, void* target, std::size_t row_stride);

// Copies `source` to `target`, an array of the same precision with the given strides.
void copy_to(const RowSelection& source, void* target, std::ptrdiff_t row_stride, std::ptrdiff_t column_stride = 1);
void place(const Matrix& target, std::size_t first_row, std::size_t first_column, const MatrixView& source);

}  // namespace prorata
