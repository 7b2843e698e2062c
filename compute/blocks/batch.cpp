#include "compute/blocks/batch.hpp"

#include <algorithm>

namespace prorata {

std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts) {
  // Threads that share the rows of a transposed batch each need a result of their own, so that must be small.
  constexpr std::size_t own_result_max = std::size_t{1} << 17;
  const Rectangle whole{.rows = {0, batch.rows()}, .columns = batch.is_transposed ? batch.depth() : batch.x.columns};
  const bool by_rows =
      batch.is_transposed ? batch.depth() * batch.x.columns <= own_result_max : whole.rows.count >= whole.columns;
  const std::size_t length = by_rows ? whole.rows.count : whole.columns;
  parts = std::min(parts, length);
  std::vector<Rectangle> pieces(parts, whole);
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t first = length * part / parts;
    const std::size_t count = (length * (part + 1) / parts) - first;
    if (by_rows) {
      pieces[part].rows = {.first = first, .count = count};
    } else {
      pieces[part].first_column = first;
      pieces[part].columns = count;
    }
  }
  return pieces;
}

}  // namespace prorata
