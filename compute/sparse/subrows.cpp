#include "compute/sparse/subrows.hpp"

#include <algorithm>

namespace prorata {

std::size_t Subrows::length_for(const MatrixView& sparse) {
  return std::clamp<std::size_t>((entry_count(sparse) + sparse.rows) / 4096, 8, length_max);
}

HeldView Subrows::cut(const MatrixView& rows, std::size_t length, std::size_t before) {
  const std::span starts = starts_of(rows);
  if (longest_in(starts) <= length) return {.view = rows};
  const auto finer = std::make_shared<std::vector<std::size_t>>();
  for (std::size_t row = 0; row < rows.rows; ++row) {
    finer->push_back(starts[row]);
    for (std::size_t start = starts[row] + length; start < starts[row + 1]; start += length) {
      continued.push_back(before + finer->size());
      finer->push_back(start);
    }
  }
  finer->push_back(starts.back());
  return {compressed({finer->data(), indices_of(rows, {}).data()}, rows, finer->size() - 1, rows.columns), finer};
}

std::size_t Subrows::first_of(std::size_t row) const {
  // continued[i] is preceded by i others of its kind, so it belongs to row continued[i] - i - 1.
  const auto is_before = [&](const std::size_t& subrow) {
    return subrow - static_cast<std::size_t>(&subrow - continued.data()) <= row;
  };
  return row + static_cast<std::size_t>(std::ranges::partition_point(continued, is_before) - continued.begin());
}

std::size_t Subrows::row_of(std::size_t subrow) const {
  return subrow - static_cast<std::size_t>(std::ranges::upper_bound(continued, subrow) - continued.begin());
}

Matrix Subrows::fold(const Matrix& product) const {
  const std::size_t width = product.columns;
  std::vector<double> sums;
  with_element_type(product.precision, [&]<typename T> {
    const auto row_at = [&](std::size_t row) { return product.elements<T>() + (row * width); };
    for (std::size_t done = 0; done < continued.size();) {
      std::size_t next = continued[done];
      T* const whole = row_at(next - done - 1);
      sums.assign(whole, whole + width);
      for (; done < continued.size() && continued[done] == next; ++done, ++next)
        std::ranges::transform(sums, std::span(row_at(next), width), sums.begin(), std::plus());
      std::ranges::transform(sums, whole, [](double sum) { return static_cast<T>(sum); });
      std::copy(row_at(next), row_at(done < continued.size() ? continued[done] : product.rows), whole + width);
    }
  });
  return rows_of(product, {0, product.rows - continued.size()});
}

HeldView Subrows::repeat(const MatrixView& y, std::size_t first_row) const {
  const RowRange subrows = of({first_row, y.rows});
  if (subrows.count == y.rows) return {.view = y};
  std::vector<std::size_t> chosen;
  auto next = std::ranges::lower_bound(continued, subrows.first);
  for (std::size_t subrow = subrows.first, rows = 0; subrow < subrows.end(); ++subrow) {
    const bool is_continued = next != continued.end() && *next == subrow;
    next += is_continued ? 1 : 0;
    chosen.push_back(is_continued ? rows - 1 : rows++);
  }
  const Matrix copy = copy_of(y, chosen);
  return {.view = copy.view(), .owner = copy.data};
}

}  // namespace prorata
