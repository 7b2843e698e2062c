#pragma once

#include <string>
#include <vector>

#include "sink/solvers/design.hpp"

// Which columns of a matrix depend on each other, and how nearly. The columns have a norm of 1, or of 0.
namespace prorata {

struct GramInverse {
  Eigen::MatrixXd root;   // root root^T is a generalised inverse of A^T A; it has a column for each unit of A's rank
  Eigen::MatrixXd null;   // a basis of the directions that A takes to zero
  double null_error = 0;  // how far rounding may have turned those

  // Whether least squares has only one value for that column's coefficient.
  [[nodiscard]] bool is_determined(Eigen::Index column) const { return null.row(column).norm() <= null_error; }
};

// It is about as accurate as a QR factorisation, although it needs only products.
GramInverse invert_gram(const LinearMap& a);

// The names of columns of 0 and 1 that together make a column of ones. It takes a few products, whatever their number.
std::vector<std::string> indicators_that_sum_to_one(const Design& design, const LinearMap& a);

}  // namespace prorata
