#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prorata/analysis.hpp"
#include "sink/solvers/linear_map.hpp"

namespace prorata {

// Data made ready for least squares with an intercept: every column centred, and scaled to a norm of 1.
struct Design {
  struct Column {
    std::string name;
    double mean = 0;
    double spread = 0;           // the norm once it is centred; 0 for a constant, which is left as zeros
    Eigen::Index solved_in = 0;  // the column of `a` that stands for it and its duplicates
    double sign = 1;             // by which it differs from that column
  };

  Column target;
  Eigen::VectorXd b;
  std::vector<Column> features;
  Eigen::MatrixXd a;  // empty for a stored matrix, which is centred and scaled in each product
  std::vector<std::string> warnings;
};

// Both throw InputError, naming the column. If `y` is a column of `x`, `target_column` says which.
Design make_design(const MatrixView& x, const MatrixView& y, const FitOptions& options,
                   std::optional<std::size_t> target_column = {});
Design make_design(const std::vector<Moments>& of_stored, const MatrixView& y, const FitOptions& options);

}  // namespace prorata
