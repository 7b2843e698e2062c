#pragma once

#include <vector>

#include "compute/sparse/compressed.hpp"

namespace prorata {

// A block holds whole rows, so one huge row would make one huge block. A long sparse row is therefore cut into
// *subrows*, which the agents take for rows of their own. The sink adds up their results.
struct Subrows {
  static constexpr std::size_t length_max = 2048;

  // The most entries in a subrow of this matrix: few enough for thousands of blocks of equal work.
  static std::size_t length_for(const MatrixView& sparse);

  // Cuts further rows, which follow `before` subrows. The result shares the entries.
  HeldView cut(const MatrixView& rows, std::size_t length, std::size_t before = 0);

  [[nodiscard]] std::size_t first_of(std::size_t row) const;  // its first subrow; also for the row after the last
  [[nodiscard]] RowRange of(RowRange rows) const {
    return {first_of(rows.first), first_of(rows.end()) - first_of(rows.first)};
  }
  [[nodiscard]] std::size_t row_of(std::size_t subrow) const;

  // Adds up a product's subrows in place, and returns its rows.
  [[nodiscard]] Matrix fold(const Matrix& product) const;
  // `y` has a row for each row from `first_row` on. The result repeats that for each subrow.
  [[nodiscard]] HeldView repeat(const MatrixView& y, std::size_t first_row) const;

  std::vector<std::size_t> continued;  // ascending: the subrows that are not the first of their row
};

}  // namespace prorata
