#pragma once

#include <map>
#include <string>
#include <vector>

#include "prorata/matrix.hpp"
#include "sink/formats/records.hpp"

namespace prorata {

// The distinct cells of a categorical column.
class Levels {
 public:
  // A number that stands for the cell until sort().
  double code_of(const Cell& cell);

  // Returns the levels in order, and renumbers that column of `codes` to match. If all are numbers they go by their
  // values, as in R, and "1" and "1.0" are one level. Otherwise they go by their characters, as in Python.
  [[nodiscard]] std::vector<std::string> sort(const Matrix& codes, std::size_t column, char decimal) const;

 private:
  std::map<std::string, std::size_t, std::less<>> codes_;  // by the text in the file
  std::vector<std::string> names_;                         // by code
};

}  // namespace prorata
