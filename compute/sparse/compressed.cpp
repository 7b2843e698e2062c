#include "compute/sparse/compressed.hpp"

#include <algorithm>

#include "base/invariant.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr std::size_t entries_in_cache = std::size_t{1} << 14;

const SparseIndex& index_in(const MatrixView& sparse) {
  invariant(sparse.sparse.has_value());
  return sparse.sparse.value();  // NOLINT(bugprone-unchecked-optional-access)
}

std::size_t parts_in(const MatrixView& matrix) { return matrix.is_complex ? 2 : 1; }

// `values` are those of the rows from `first_row` on, which `to` lists already.
void append_values(SparseMatrix& to, std::span<double> values, std::size_t rows, const MatrixView& from,
                   Rounding& rounding, std::size_t first_row) {
  const std::size_t parts = to.is_complex ? 2 : 1;
  const std::span starts = std::span(to.starts).last(rows + 1);
  for (std::size_t row = 0; !holds_all_of(to.storage, own_storage(from)) && row < rows; ++row) {
    const std::size_t count = starts[row + 1] - starts[row];
    rounding.apply(first_row + row, values.subspan((starts[row] - starts[0]) * parts, count * parts),
                   std::span(to.indices).subspan(starts[row], count));
  }
  const std::size_t bytes = values.size() * size_of(to.storage);
  to.values.resize(to.values.size() + bytes);
  store_as(to.storage, values, 1, std::span(to.values).last(bytes).data());
}

void add_imaginary_zeros(std::vector<double>& values) {
  values.resize(2 * values.size());
  for (std::size_t i = values.size() / 2; i-- > 0;) {
    values[2 * i] = values[i];
    values[(2 * i) + 1] = 0;
  }
}

void list_sparse_rows(SparseMatrix& to, const MatrixView& from, RowRange rows, std::vector<double>& values) {
  const Range entries = entries_in(from, rows);
  for (const std::size_t end : starts_of(from).subspan(rows.first + 1, rows.count))
    to.starts.push_back(to.indices.size() + end - entries.first);
  const std::span indices = indices_of(from, entries);
  to.indices.insert(to.indices.end(), indices.begin(), indices.end());
  load_entries(from, entries, values);
}

void list_dense_rows(SparseMatrix& to, const MatrixView& from, RowRange rows, std::vector<double>& values) {
  std::vector<double> panel(rows.count * from.columns * parts_in(from));
  MatrixView source = slice_of(from, 0, rows);
  source.storage = own_storage(from);
  source.precision = Precision::float64;
  copy_to({source}, panel.data(), static_cast<std::ptrdiff_t>(from.columns));
  values.clear();
  for (std::size_t row = 0; row < rows.count; ++row) {
    for (std::uint32_t column = 0; column < from.columns; ++column) {
      const std::span entry =
          std::span(panel).subspan(((row * from.columns) + column) * parts_in(from), parts_in(from));
      if (entry.front() == 0 && entry.back() == 0) continue;
      to.indices.push_back(column);
      values.insert(values.end(), entry.begin(), entry.end());
    }
    to.starts.push_back(to.indices.size());
  }
}

}  // namespace

HeldView hold(SparseMatrix matrix) {
  const auto owner = std::make_shared<const SparseMatrix>(std::move(matrix));
  return {.view = owner->view(), .owner = owner};
}

std::span<const std::size_t> starts_of(const MatrixView& sparse) {
  return {index_in(sparse).starts, (index_in(sparse).is_by_columns ? sparse.columns : sparse.rows) + 1};
}

std::span<const std::uint32_t> indices_of(const MatrixView& sparse, Range entries) {
  return {index_in(sparse).indices + entries.first, entries.count};
}

Range entries_in(const MatrixView& sparse, RowRange rows) {
  const std::span starts = starts_of(sparse);
  return {starts[rows.first], starts[rows.end()] - starts[rows.first]};
}

std::size_t entry_count(const MatrixView& matrix) {
  if (!matrix.sparse) return saturating_product({matrix.rows, matrix.columns});
  return starts_of(matrix).back() - starts_of(matrix).front();
}

std::size_t longest_in(std::span<const std::size_t> starts) {
  std::size_t longest = 0;
  for (std::size_t row = 1; row < starts.size(); ++row) longest = std::max(longest, starts[row] - starts[row - 1]);
  return longest;
}

void load_entries(const MatrixView& sparse, Range entries, std::vector<double>& out) {
  const auto load = sparse.convert != nullptr ? sparse.convert : loader_of(own_storage(sparse));
  const auto parts = static_cast<std::ptrdiff_t>(parts_in(sparse));
  out.resize(entries.count * parts_in(sparse));
  load(sparse.data, (sparse.first + static_cast<std::ptrdiff_t>(entries.first)) * parts, 1, out.size(), out.data());
}

void for_each_entry(const MatrixView& sparse, const std::function<void(std::size_t, std::size_t, double)>& action) {
  std::vector<double> values;
  for (std::size_t row = 0; row < sparse.rows; ++row) {
    const Range entries = entries_in(sparse, {row, 1});
    load_entries(sparse, entries, values);
    for (std::size_t i = 0; const std::uint32_t column : indices_of(sparse, entries)) action(row, column, values[i++]);
  }
}

std::vector<RowRange> split_by_entries(const MatrixView& sparse, RowRange rows, std::size_t most) {
  const std::span starts = starts_of(sparse);
  std::vector<RowRange> ranges;
  for (std::size_t first = rows.first; first < rows.end(); first = ranges.back().end()) {
    const std::span ends = starts.subspan(first + 1, rows.end() - first);
    const auto fits = [&](const std::size_t& end) {
      return end - starts[first] + static_cast<std::size_t>(&end - &starts[first]) <= most;
    };
    ranges.push_back({first, std::max<std::size_t>(1, static_cast<std::size_t>(
                                                          std::ranges::partition_point(ends, fits) - ends.begin()))});
  }
  return ranges;
}

HeldView as_dense(const MatrixView& matrix) {
  if (!matrix.sparse) return {.view = matrix};
  const HeldView rows = canonical(matrix);
  const Storage storage = own_storage(rows.view);
  const std::size_t parts = parts_in(matrix);
  // As many rows of float32 as have room for these rows, whatever their type.
  const Matrix memory =
      size_of(storage) >= sizeof(float)
          ? zero_matrix(static_cast<Precision>(storage), matrix.rows, matrix.columns, matrix.is_complex)
          : zero_matrix(Precision::float32, matrix.rows,
                        divide_up(matrix.columns * parts * size_of(storage), sizeof(float)));
  std::vector<double> values;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    const Range entries = entries_in(rows.view, {row, 1});
    load_entries(rows.view, entries, values);
    for (std::size_t i = 0; const std::uint32_t column : indices_of(rows.view, entries)) {
      store_as(storage, std::span(values).subspan(parts * i++, parts), 1,
               memory.elements<std::byte>() + (((row * matrix.columns) + column) * parts * size_of(storage)));
    }
  }
  MatrixView view = row_major(memory.data.get(), storage, matrix.rows, matrix.columns, matrix.precision);
  view.is_complex = matrix.is_complex;
  view.storage = rows.view.storage;
  if (rows.view.convert != nullptr && !view.storage) view.convert = loader_of(storage);
  return {.view = view, .owner = memory.data};
}

void append_rows(SparseMatrix& to, const MatrixView& from, Rounding& rounding, std::size_t first_row) {
  invariant(from.columns == to.columns && (to.is_complex || !from.is_complex));
  std::vector<double> values;
  for (const RowRange rows : from.sparse ? split_by_entries(from, {0, from.rows}, entries_in_cache)
                                         : split({0, from.rows}, panel_rows(from.columns))) {
    (from.sparse ? list_sparse_rows : list_dense_rows)(to, from, rows, values);
    if (to.is_complex && !from.is_complex) add_imaginary_zeros(values);
    append_values(to, values, rows.count, from, rounding, first_row + rows.first);
  }
}

void keep_first_rows(SparseMatrix& matrix, std::size_t rows) {
  matrix.starts.resize(rows + 1);
  matrix.indices.resize(matrix.starts.back());
  matrix.values.resize(matrix.starts.back() * entry_bytes(matrix.view()));
}

HeldView interleaved_sparse(const MatrixView& complex) {
  const Range entries = entries_in(complex, {0, complex.rows});
  const auto index = std::make_shared<SparseMatrix>();
  for (const std::size_t end : starts_of(complex).subspan(1)) index->starts.push_back(2 * (end - entries.first));
  index->indices.reserve(2 * entries.count);
  for (const std::uint32_t column : indices_of(complex, entries))
    index->indices.insert(index->indices.end(), {2 * column, (2 * column) + 1});
  MatrixView parts = complex;
  parts.is_complex = false;
  parts.first = 2 * (complex.first + static_cast<std::ptrdiff_t>(entries.first));
  return {compressed({index->starts.data(), index->indices.data()}, parts, complex.rows, 2 * complex.columns), index};
}

bool pair_up(SparseMatrix& interleaved) {
  std::vector<std::uint32_t>& indices = interleaved.indices;
  if (std::ranges::any_of(interleaved.starts, [](std::size_t start) { return start % 2 != 0; })) return false;
  for (std::size_t i = 0; i < indices.size(); i += 2) {
    if (indices[i] / 2 != indices[i + 1] / 2) return false;
  }
  for (std::size_t i = 0; i < indices.size(); i += 2) indices[i / 2] = indices[i] / 2;
  indices.resize(indices.size() / 2);
  for (std::size_t& start : interleaved.starts) start /= 2;
  interleaved.columns /= 2;
  interleaved.is_complex = true;
  return true;
}

}  // namespace prorata
