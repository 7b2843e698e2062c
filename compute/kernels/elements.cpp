#include "compute/kernels/elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

std::ptrdiff_t index_of(const MatrixView& matrix, std::size_t row, std::size_t column) {
  return matrix.first + (static_cast<std::ptrdiff_t>(row) * matrix.row_stride) +
         (static_cast<std::ptrdiff_t>(column) * matrix.column_stride);
}

}  // namespace

std::vector<RowRange> split(RowRange whole, std::size_t most) {
  std::vector<RowRange> ranges;
  for (std::size_t done = 0; done < whole.count; done += most)
    ranges.push_back({whole.first + done, std::min(most, whole.count - done)});
  return ranges;
}

void gather(const RowSelection& source, const Rectangle& part, double* out) {
  const MatrixView& matrix = source.matrix;
  const auto load = matrix.convert != nullptr ? matrix.convert : loader_of(own_storage(matrix));
  const bool is_one_run =
      source.chosen.empty() && matrix.column_stride == 1 && std::cmp_equal(matrix.row_stride, part.columns);
  if (is_one_run) {
    load(matrix.data, index_of(matrix, part.rows.first, part.first_column), 1, part.rows.count * part.columns, out);
    return;
  }
  // In short runs, a strided row finds the cache lines that the row above it loaded.
  const std::size_t run_max = matrix.column_stride == 1 ? part.columns : 16;
  for (std::size_t done = 0; done < part.columns; done += run_max) {
    for (std::size_t row = 0; row < part.rows.count; ++row) {
      const std::ptrdiff_t first = index_of(matrix, source.source_row(part.rows.first + row), part.first_column + done);
      load(matrix.data, first, matrix.column_stride, std::min(run_max, part.columns - done),
           out + (row * part.columns) + done);
    }
  }
}

double element_at(const MatrixView& matrix, std::size_t row, std::size_t column) {
  double element = 0;
  gather({matrix}, {.rows = {row, 1}, .first_column = column, .columns = 1}, &element);
  return element;
}

std::size_t panel_rows(std::size_t columns) {
  constexpr std::size_t in_cache = std::size_t{1} << 15;
  constexpr std::size_t too_wide = std::size_t{1} << 20;
  return columns > too_wide ? 1 : std::max<std::size_t>(8, in_cache / std::max<std::size_t>(columns, 1));
}

void for_each_panel(const RowSelection& source, RowRange rows,
                    const std::function<void(RowRange, std::span<double>)>& action) {
  const std::size_t columns = source.matrix.columns;
  std::vector<double> values;
  for (const RowRange panel : split(rows, panel_rows(columns))) {
    values.resize(panel.count * columns);
    gather(source, {.rows = panel, .columns = columns}, values.data());
    action(panel, values);
  }
}

Matrix allocate_matrix(Precision precision, std::size_t rows, std::size_t columns) {
  const std::size_t size = saturating_product({rows, columns, size_of(precision)});
  try {
    return {.data = Bytes::allocate(size).share(), .precision = precision, .rows = rows, .columns = columns};
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("a {} x {} {} matrix needs {}, which this machine cannot give; split the job", rows,
                                 columns, name_of(precision), format_bytes(size)));
  }
}

Matrix zero_matrix(Precision precision, std::size_t rows, std::size_t columns) {
  Matrix matrix = allocate_matrix(precision, rows, columns);
  std::ranges::fill(bytes_of(matrix).span(), std::byte{0});
  return matrix;
}

Bytes bytes_of(const Matrix& matrix) {
  return {matrix.data, {matrix.elements<std::byte>(), matrix.rows * matrix.columns * size_of(matrix.precision)}};
}

Matrix rows_of(const Matrix& matrix, RowRange rows) {
  const std::size_t row_bytes = matrix.columns * size_of(matrix.precision);
  const Bytes bytes = bytes_of(matrix).slice(rows.first * row_bytes, rows.count * row_bytes);
  return {.data = bytes.share(), .precision = matrix.precision, .rows = rows.count, .columns = matrix.columns};
}

Matrix copy_of(const MatrixView& source, std::span<const std::size_t> chosen_rows) {
  const RowSelection rows{source, chosen_rows};
  Matrix copy = allocate_matrix(source.precision, rows.rows(), source.columns);
  copy_to(rows, copy.data.get(), static_cast<std::ptrdiff_t>(source.columns));
  return copy;
}

MatrixView part_of(const MatrixView& matrix, const Rectangle& part) {
  MatrixView view = matrix;
  view.rows = part.rows.count;
  view.columns = part.columns;
  view.first = index_of(matrix, part.rows.first, part.first_column);
  return view;
}

MatrixView columns_of(const MatrixView& matrix, std::size_t first, std::size_t count) {
  return part_of(matrix, {{0, matrix.rows}, first, count});
}

void copy_to(const RowSelection& source, void* target, std::ptrdiff_t row_stride, std::ptrdiff_t column_stride) {
  for_each_panel(source, {0, source.rows()}, [&](RowRange rows, std::span<const double> panel) {
    const std::size_t columns = source.matrix.columns;
    with_element_type(source.matrix.precision, [&]<typename T> {
      for (std::size_t row = 0; row < rows.count; ++row) {
        T* to = static_cast<T*>(target) + (static_cast<std::ptrdiff_t>(rows.first + row) * row_stride);
        const double* from = panel.data() + (row * columns);
        for (std::ptrdiff_t column = 0; std::cmp_less(column, columns); ++column)
          to[column * column_stride] = static_cast<T>(from[column]);
      }
    });
  });
}

void place(const Matrix& target, std::size_t first_row, std::size_t first_column, const MatrixView& source) {
  const std::size_t offset = ((first_row * target.columns) + first_column) * size_of(target.precision);
  copy_to({source}, target.elements<std::byte>() + offset, static_cast<std::ptrdiff_t>(target.columns));
}

}  // namespace prorata
