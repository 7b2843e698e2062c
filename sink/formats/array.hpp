#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "prorata/matrix.hpp"

namespace prorata {

// A matrix or a vector from a file. A vector is viewed as one column.
struct Array {
  std::shared_ptr<const void> owner;
  MatrixView view;
  bool is_vector = false;
  std::vector<std::string> names{};  // of the columns, all different; none if they go by their numbers
  std::vector<std::string> warnings{};
  std::map<std::size_t, std::vector<std::string>> levels{};  // by categorical column, whose entries index them; sorted

  static Array of(const Matrix& matrix) { return {.owner = matrix.data, .view = matrix.view()}; }

  [[nodiscard]] std::string name_of_column(std::size_t column) const {
    return names.empty() ? std::to_string(column + 1) : names[column];
  }

  void warn_of_rounding(std::size_t integers) {
    if (integers > 0) warnings.push_back(format_count(integers, "integer") + " had to be rounded to float64");
  }
};

}  // namespace prorata
