#include "compute/coding/non_finite.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace prorata {
namespace {

// Adds factor * line to entries that lie `stride` apart.
template <typename T>
void add_infinite_terms(T* entries, std::size_t stride, double factor, std::span<const double> line) {
  for (std::size_t i = 0; i < line.size(); ++i) entries[i * stride] += static_cast<T>(factor * line[i]);
}

template <typename T>
void fill_with_nan(T* entries, std::size_t stride, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) entries[i * stride] = std::numeric_limits<T>::quiet_NaN();
}

// The rows or columns, as `line` says, that have a NaN. Nothing else about them matters.
std::set<std::size_t> lines_with_nan(std::span<const Patch> patches, std::size_t Patch::* line) {
  std::set<std::size_t> lines;
  for (const Patch& patch : patches) {
    if (std::isnan(patch.value)) lines.insert(patch.*line);
  }
  return lines;
}

}  // namespace

void add_terms_of_a(const Matrix& product, std::span<const Patch> a_patches, const MatrixView& x) {
  if (a_patches.empty()) return;
  const std::set<std::size_t> nan_rows = lines_with_nan(a_patches, &Patch::row);
  std::vector<double> line(x.columns);
  with_element_type(product.precision, [&]<typename T> {
    for (const std::size_t row : nan_rows) fill_with_nan(product.elements<T>() + (row * x.columns), 1, x.columns);
    for (const Patch& patch : a_patches) {
      if (!std::isinf(patch.value) || nan_rows.contains(patch.row)) continue;
      gather({.matrix = x}, {.rows = {patch.column, 1}, .columns = x.columns}, line.data());
      add_infinite_terms(product.elements<T>() + (patch.row * x.columns), 1, patch.value, line);
    }
  });
}

std::vector<std::size_t> columns_meeting_infinity(std::span<const Patch> x_patches) {
  const std::set<std::size_t> nan_columns = lines_with_nan(x_patches, &Patch::column);
  std::set<std::size_t> columns;
  for (const Patch& patch : x_patches) {
    if (!nan_columns.contains(patch.column)) columns.insert(patch.row);
  }
  return {columns.begin(), columns.end()};
}

void add_terms_of_x(const Matrix& product, std::span<const Patch> x_patches, const RowSelection& a_columns) {
  if (x_patches.empty()) return;
  const std::set<std::size_t> nan_columns = lines_with_nan(x_patches, &Patch::column);
  const std::vector<std::size_t> meeting = columns_meeting_infinity(x_patches);
  std::vector<double> line(product.rows);
  with_element_type(product.precision, [&]<typename T> {
    for (const std::size_t column : nan_columns)
      fill_with_nan(product.elements<T>() + column, product.columns, product.rows);
    for (const Patch& patch : x_patches) {
      if (nan_columns.contains(patch.column)) continue;
      const auto index = static_cast<std::size_t>(std::ranges::lower_bound(meeting, patch.row) - meeting.begin());
      gather(a_columns, {.rows = {index, 1}, .columns = product.rows}, line.data());
      add_infinite_terms(product.elements<T>() + patch.column, product.columns, patch.value, line);
    }
  });
}

}  // namespace prorata
