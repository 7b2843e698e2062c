#include "compute/kernels/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

std::ptrdiff_t index_of(const MatrixView& matrix, std::size_t row, std::size_t column) {
  invariant(!matrix.sparse);
  return matrix.first + (static_cast<std::ptrdiff_t>(row) * matrix.row_stride) +
         (static_cast<std::ptrdiff_t>(column) * matrix.column_stride);
}

// In tiles, so that a transposed source is read and written in whole cache lines.
template <std::size_t Size>
void copy_strided(const MatrixView& source, std::byte* target, std::size_t row_stride) {
  constexpr std::size_t side = 64;
  constexpr auto size = static_cast<std::ptrdiff_t>(Size);
  for (const RowRange columns : split({0, source.columns}, side)) {
    for (std::size_t row = 0; row < source.rows; ++row) {
      const std::byte* from =
          static_cast<const std::byte*>(source.data) + (index_of(source, row, columns.first) * size);
      std::byte* to = target + (((row * row_stride) + columns.first) * Size);
      for (std::ptrdiff_t i = 0; std::cmp_less(i, columns.count); ++i)
        std::memcpy(to + (i * size), from + (i * source.column_stride * size), Size);
    }
  }
}

void copy_real(const RowSelection& source, void* target, std::ptrdiff_t row_stride, std::ptrdiff_t column_stride) {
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

}  // namespace

std::size_t count_in(std::span<const RowRange> ranges) {
  std::size_t count = 0;
  for (const RowRange& range : ranges) count += range.count;
  return count;
}

MatrixView parts_of(const MatrixView& complex, bool are_imaginary) {
  MatrixView parts = complex;
  parts.is_complex = false;
  parts.row_stride *= 2;
  parts.column_stride *= 2;
  parts.first = (2 * complex.first) + (are_imaginary ? 1 : 0);
  return parts;
}

void copy_bits(const MatrixView& source, void* target, std::size_t row_stride) {
  const std::size_t size = entry_bytes(source);
  auto* const to = static_cast<std::byte*>(target);
  if (source.column_stride != 1) {
    constexpr std::array copiers{copy_strided<1>, copy_strided<2>, copy_strided<4>, copy_strided<8>, copy_strided<16>};
    copiers.at(static_cast<std::size_t>(std::countr_zero(size)))(source, to, row_stride);
    return;
  }
  const bool is_one_run = row_stride == source.columns && std::cmp_equal(source.row_stride, row_stride);
  const std::size_t at_once = is_one_run ? source.rows : 1;
  for (std::size_t row = 0; row < source.rows; row += at_once)
    std::copy_n(
        static_cast<const std::byte*>(source.data) + (index_of(source, row, 0) * static_cast<std::ptrdiff_t>(size)),
        at_once * source.columns * size, to + (row * row_stride * size));
}

std::vector<RowRange> split(RowRange whole, std::size_t most) {
  std::vector<RowRange> ranges;
  for (std::size_t done = 0; done < whole.count; done += most)
    ranges.push_back({whole.first + done, std::min(most, whole.count - done)});
  return ranges;
}

std::vector<std::vector<RowRange>> in_groups(std::span<const RowRange> ranges, std::size_t most,
                                             std::size_t ranges_max) {
  std::vector<std::vector<RowRange>> groups;
  for (std::size_t room = 0; RowRange left : ranges) {
    while (left.count > 0) {
      if (room == 0 || groups.back().size() == ranges_max) {
        groups.emplace_back();
        room = most;
      }
      const RowRange some = groups.back().emplace_back(RowRange{left.first, std::min(left.count, room)});
      left = {some.end(), left.count - some.count};
      room -= some.count;
    }
  }
  return groups;
}

std::vector<RowRange> as_ranges(std::span<const std::size_t> indices) {
  std::vector<RowRange> ranges;
  for (const std::size_t index : indices) {
    if (ranges.empty() || ranges.back().end() != index) ranges.push_back({index, 0});
    ++ranges.back().count;
  }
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

Matrix allocate_matrix(Precision precision, std::size_t rows, std::size_t columns, bool is_complex) {
  const std::size_t size = saturating_product({rows, columns, size_of(precision), is_complex ? 2U : 1U});
  try {
    return {Bytes::allocate(size).share(), precision, rows, columns, is_complex};
  } catch (const std::bad_alloc&) {
    throw InputError(fmt::format("a {} x {} {} matrix needs {}, which this machine cannot give; split the job", rows,
                                 columns, name_of_dtype(precision, is_complex), format_bytes(size)));
  }
}

Matrix zero_matrix(Precision precision, std::size_t rows, std::size_t columns, bool is_complex) {
  Matrix matrix = allocate_matrix(precision, rows, columns, is_complex);
  std::ranges::fill(bytes_of(matrix).span(), std::byte{0});
  return matrix;
}

Bytes bytes_of(const Matrix& matrix) {
  return {matrix.data, {matrix.elements<std::byte>(), matrix.rows * matrix.columns * entry_bytes(matrix.view())}};
}

Matrix rows_of(const Matrix& matrix, RowRange rows) {
  const std::size_t row_bytes = matrix.columns * entry_bytes(matrix.view());
  const Bytes bytes = bytes_of(matrix).slice(rows.first * row_bytes, rows.count * row_bytes);
  return {bytes.share(), matrix.precision, rows.count, matrix.columns, matrix.is_complex};
}

Matrix copy_of(const MatrixView& source, std::span<const std::size_t> chosen_rows) {
  const RowSelection rows{source, chosen_rows};
  Matrix copy = allocate_matrix(source.precision, rows.rows(), source.columns, source.is_complex);
  copy_to(rows, copy.data.get(), static_cast<std::ptrdiff_t>(source.columns));
  return copy;
}

MatrixView part_of(const MatrixView& matrix, const Rectangle& part) {
  MatrixView view = matrix;
  view.rows = part.rows.count;
  view.columns = part.columns;
  if (view.sparse) {
    invariant(!view.sparse->is_by_columns && part.columns == matrix.columns);
    view.sparse->starts += part.rows.first;
    return view;
  }
  view.first = index_of(matrix, part.rows.first, part.first_column);
  return view;
}

MatrixView slice_of(const MatrixView& matrix, int axis, RowRange range) {
  return axis == 0 ? part_of(matrix, {range, 0, matrix.columns}) : columns_of(matrix, range.first, range.count);
}

MatrixView columns_of(const MatrixView& matrix, std::size_t first, std::size_t count) {
  return part_of(matrix, {{0, matrix.rows}, first, count});
}

void copy_to(const RowSelection& source, void* target, std::ptrdiff_t row_stride, std::ptrdiff_t column_stride) {
  if (!source.matrix.is_complex) {
    copy_real(source, target, row_stride, column_stride);
    return;
  }
  for (const bool are_imaginary : {false, true})
    copy_real({parts_of(source.matrix, are_imaginary), source.chosen},
              static_cast<std::byte*>(target) + (are_imaginary ? size_of(source.matrix.precision) : 0), 2 * row_stride,
              2 * column_stride);
}

void place(const Matrix& target, std::size_t first_row, std::size_t first_column, const MatrixView& source) {
  const std::size_t offset = ((first_row * target.columns) + first_column) * entry_bytes(target.view());
  copy_to({source}, target.elements<std::byte>() + offset, static_cast<std::ptrdiff_t>(target.columns));
}

}  // namespace prorata
