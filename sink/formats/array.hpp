#pragma once

#include <memory>
#include <string>
#include <vector>

#include "prorata/matrix.hpp"

namespace prorata {

// A matrix or a vector from a file. A vector is viewed as one column.
struct Array {
  std::shared_ptr<const void> owner;
  MatrixView view;
  bool is_vector = false;
  std::vector<std::string> warnings;
};

}  // namespace prorata
