#include "compute/kernels/moments.hpp"

#include <algorithm>
#include <utility>

#include "compute/kernels/simd/simd.hpp"

namespace prorata {

void merge(Moments& into, const Moments& more) {
  if (more.count == 0) return;
  const double distance = more.mean - into.mean;
  const double part = more.count / (into.count + more.count);
  into.squares += more.squares + (into.count * part * distance * distance);
  into.mean += part * distance;
  into.count += more.count;
}

std::vector<Moments> moments_of(Lines lines, Storage storage, const RowRun& run, std::size_t columns) {
  const bool is_by_rows = lines == Lines::rows;
  std::vector<simd::Deviations> deviations(is_by_rows ? run.rows : columns);
  (is_by_rows ? simd::deviations_of_rows : simd::deviations_of_columns)(storage, run, columns, deviations.data());
  const double count = real(is_by_rows ? columns : run.rows);
  std::vector<Moments> found(deviations.size());
  std::ranges::transform(deviations, found.begin(), [&](const simd::Deviations& line) {
    const double shift = line.sum / count;
    return Moments{
        .count = count, .mean = line.first + shift, .squares = std::max(line.squares - (shift * line.sum), 0.0)};
  });
  return found;
}

void MomentSum::add(std::size_t first_row, std::span<const Moments> found) {
  std::size_t line = lines_ == Lines::rows ? first_row : 0;
  sums_.resize(std::max(sums_.size(), line + found.size()));
  for (const Moments& more : found) merge(sums_[line++], more);
}

void MomentSum::add_dense(std::size_t first_row, std::span<const double> entries) {
  const RowRun run{std::as_bytes(entries).data(), entries.size() / columns_, columns_ * sizeof(double)};
  add(first_row, moments_of(lines_, Storage::float64, run, columns_));
}

void MomentSum::add_entry(std::size_t row, std::size_t column, double value) {
  const std::size_t line = lines_ == Lines::rows ? row : column;
  if (line >= sums_.size()) sums_.resize(lines_ == Lines::rows ? line + 1 : columns_);
  merge(sums_[line], {.count = 1, .mean = value});
}

std::size_t MomentSum::entries() const {
  double count = 0;
  for (const Moments& line : sums_) count += line.count;
  return static_cast<std::size_t>(count);
}

std::vector<Moments> MomentSum::take(std::size_t rows) {
  const auto [count, length] = lines_ == Lines::rows ? std::pair(rows, columns_) : std::pair(columns_, rows);
  sums_.resize(count);
  for (Moments& line : sums_) merge(line, {.count = real(length) - line.count});
  return std::exchange(sums_, {});
}

}  // namespace prorata
