#include "compute/blocks/batch.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

namespace prorata {

namespace {

// The row before which `part` of `parts` of the work lies. Sparse blocks are equal in work, though not in height.
std::size_t row_at(const Batch& batch, std::size_t part, std::size_t parts) {
  if (batch.heights.empty() || part == parts) return batch.rows() * part / parts;
  const std::size_t block = batch.heights.size() * part / parts;
  const std::span before = std::span(batch.heights).first(block);
  return std::reduce(before.begin(), before.end()) +
         (batch.heights[block] * (batch.heights.size() * part % parts) / parts);
}

}  // namespace

void add_to_result(const Batch& batch, const Rectangle& piece, bool apart,
                   const std::function<void(double* sums)>& add_to) {
  double* const result = batch.result.elements<double>() + (piece.first_column * batch.x.columns);
  if (!apart && piece.rows.count == batch.rows()) {
    add_to(result);
    return;
  }
  std::vector<double> own(piece.columns * batch.x.columns);
  add_to(own.data());
  static std::mutex adding;
  const std::scoped_lock lock(adding);
  std::ranges::transform(own, std::span(result, own.size()), result, std::plus());
}

std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts) {
  // Threads that share the rows of a transposed batch each need a result of their own, so that must be small.
  constexpr std::size_t own_result_max = std::size_t{1} << 17;
  const Rectangle whole{.rows = {0, batch.rows()}, .columns = batch.is_transposed ? batch.depth() : batch.x.columns};
  const std::size_t step = batch.x_strips ? Strips::strip_bytes / size_of(batch.x.precision) : 1;  // of columns
  const bool by_rows = batch.is_transposed
                           ? batch.depth() * batch.x.columns <= own_result_max
                           : whole.rows.count >= whole.columns || (batch.x_strips && whole.columns < 4 * parts * step);
  const std::size_t length = by_rows ? whole.rows.count : divide_up(whole.columns, step);
  parts = std::min(parts, length);
  std::vector<Rectangle> pieces(parts, whole);
  for (std::size_t part = 0; part < parts; ++part) {
    if (by_rows) {
      const std::size_t first = row_at(batch, part, parts);
      pieces[part].rows = {first, row_at(batch, part + 1, parts) - first};
    } else {
      const std::size_t first = length * part / parts * step;
      pieces[part].first_column = first;
      pieces[part].columns = std::min(length * (part + 1) / parts * step, whole.columns) - first;
    }
  }
  return pieces;
}

}  // namespace prorata
