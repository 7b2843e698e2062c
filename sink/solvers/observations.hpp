#pragma once

#include <Eigen/Core>
#include <optional>
#include <string>
#include <vector>

#include "prorata/analysis.hpp"

namespace prorata {

// The complete rows of a table, with indicators in place of its categorical columns.
struct Observations {
  Eigen::MatrixXd x;
  Eigen::VectorXd y;
  std::vector<std::string> names;  // of the columns of `x`, all different
  std::vector<std::string> warnings;
};

// `x` is dense, and `y` one column. Both functions throw InputError, naming the column.
Observations observe_rows(const MatrixView& x, const MatrixView& y, const FitOptions& options,
                          std::optional<std::size_t> target_column);
Observations observe_target(const MatrixView& y, const FitOptions& options);  // with no `x`

}  // namespace prorata
