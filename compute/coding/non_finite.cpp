#include "compute/coding/non_finite.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace prorata {
namespace {

// Adds factor * line to entries that lie `stride` apart.
template <typename T>
void add_terms(T* entries, std::size_t stride, double factor, std::span<const double> line) {
  for (std::size_t i = 0; i < line.size(); ++i) entries[i * stride] += static_cast<T>(factor * line[i]);
}

template <typename T>
void fill_with_nan(T* entries, std::size_t stride, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) entries[i * stride] = std::numeric_limits<T>::quiet_NaN();
}

// The rows or columns, as `line` selects, that have a NaN. In the product these are all NaN, whatever else they hold.
std::set<std::size_t> lines_with_nan(std::span<const SpecialEntry> special_entries, std::size_t SpecialEntry::* line) {
  std::set<std::size_t> lines;
  for (const SpecialEntry& special : special_entries) {
    if (std::isnan(special.value)) lines.insert(special.*line);
  }
  return lines;
}

}  // namespace

std::span<const SpecialEntry> special_entries_in(std::span<const SpecialEntry> all, RowRange rows) {
  return {std::ranges::lower_bound(all, rows.first, {}, &SpecialEntry::row),
          std::ranges::lower_bound(all, rows.end(), {}, &SpecialEntry::row)};
}

std::vector<SpecialEntry> non_finite_entries_of(const MatrixView& matrix) {
  std::vector<SpecialEntry> found;
  for_each_panel({matrix}, {0, matrix.rows}, [&](RowRange rows, std::span<const double> panel) {
    for (std::size_t i = 0; i < panel.size(); ++i) {
      if (!std::isfinite(panel[i]))
        found.push_back({.row = rows.first + (i / matrix.columns), .column = i % matrix.columns, .value = panel[i]});
    }
  });
  return found;
}

void add_terms_of_a(const Matrix& product, std::span<const SpecialEntry> special_in_a, const MatrixView& x,
                    const Subrows& subrows) {
  if (special_in_a.empty()) return;
  const std::set<std::size_t> nan_rows = lines_with_nan(special_in_a, &SpecialEntry::row);
  std::vector<double> line(x.columns);
  with_element_type(product.precision, [&]<typename T> {
    for (const std::size_t row : nan_rows)
      fill_with_nan(product.elements<T>() + (subrows.row_of(row) * x.columns), 1, x.columns);
    for (const SpecialEntry& special : special_in_a) {
      const double missing = std::isinf(special.value) ? special.value : special.lost;
      if (missing == 0 || nan_rows.contains(special.row)) continue;
      gather({.matrix = x}, {.rows = {special.column, 1}, .columns = x.columns}, line.data());
      if (std::isfinite(missing)) drop_non_finite(line);  // add_terms_of_x() has those
      add_terms(product.elements<T>() + (subrows.row_of(special.row) * x.columns), 1, missing, line);
    }
  });
}

std::vector<std::size_t> columns_meeting_infinity(std::span<const SpecialEntry> special_in_x) {
  const std::set<std::size_t> nan_columns = lines_with_nan(special_in_x, &SpecialEntry::column);
  std::set<std::size_t> columns;
  for (const SpecialEntry& special : special_in_x) {
    if (!nan_columns.contains(special.column)) columns.insert(special.row);
  }
  return {columns.begin(), columns.end()};
}

void add_terms_of_x(const Matrix& product, std::span<const SpecialEntry> special_in_x, const RowSelection& a_columns) {
  if (special_in_x.empty()) return;
  const std::set<std::size_t> nan_columns = lines_with_nan(special_in_x, &SpecialEntry::column);
  const std::vector<std::size_t> meeting = columns_meeting_infinity(special_in_x);
  std::vector<double> line(product.rows);
  with_element_type(product.precision, [&]<typename T> {
    for (const std::size_t column : nan_columns)
      fill_with_nan(product.elements<T>() + column, product.columns, product.rows);
    for (const SpecialEntry& special : special_in_x) {
      if (nan_columns.contains(special.column)) continue;
      const auto index = static_cast<std::size_t>(std::ranges::lower_bound(meeting, special.row) - meeting.begin());
      gather(a_columns, {.rows = {index, 1}, .columns = product.rows}, line.data());
      add_terms(product.elements<T>() + special.column, product.columns, special.value, line);
    }
  });
}

SparseSpecialTerms::SparseSpecialTerms(Matrix product, std::vector<SpecialEntry> special_in_x)
    : product_(std::move(product)), special_in_x_(std::move(special_in_x)) {
  std::ranges::sort(special_in_x_, {}, &SpecialEntry::row);
}

std::vector<std::size_t> SparseSpecialTerms::rows_of_x() const {
  std::vector<std::size_t> rows;
  for (const SpecialEntry& special : special_in_x_) {
    if (rows.empty() || rows.back() != special.row) rows.push_back(special.row);
  }
  return rows;
}

void SparseSpecialTerms::add(std::size_t outer, std::size_t inner, double entry) const {
  with_element_type(product_.precision, [&]<typename T> {
    for (const SpecialEntry& special : special_entries_in(special_in_x_, {inner, 1}))
      product_.elements<T>()[(outer * product_.columns) + special.column] += static_cast<T>(entry * special.value);
  });
}

}  // namespace prorata
