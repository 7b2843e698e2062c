#pragma once

#include <Eigen/Core>
#include <string>
#include <vector>

#include "sink/formats/array.hpp"

namespace prorata {

// A table made ready for least squares with an intercept: every column centred, and scaled to a norm of 1.
struct Design {
  struct Column {
    std::string name;
    double mean = 0;
    double spread = 0;           // the norm once it is centred; 0 for a constant, which is left as zeros
    Eigen::Index solved_in = 0;  // the column of `a` that stands for it and its duplicates
    double part = 0;             // its signed share of that column's coefficient
  };

  Column target;
  Eigen::VectorXd b;
  std::vector<Column> features;
  Eigen::MatrixXd a;
  std::vector<std::string> warnings;
};

// Rows with a value that is not finite are left out if `skip_incomplete`. Throws InputError, naming the column.
Design make_design(const Array& table, const std::string& target, bool skip_incomplete);

}  // namespace prorata
