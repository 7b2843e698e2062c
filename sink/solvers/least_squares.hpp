#pragma once

#include <cstddef>
#include <functional>

#include "sink/solvers/linear_map.hpp"

// Minimise norm(b - A x), where A is known only by its products. A step takes one with A and one with its transpose.
namespace prorata {

// A direction that A shrinks by more than this factor counts as one that it takes to zero: a step along it would be
// rounding noise.
inline constexpr double condition_max = 1e12;

struct LeastSquares {
  LinearMap a;  // whose columns have a norm of 1, or of 0
  Eigen::VectorXd b;

  [[nodiscard]] Eigen::VectorXd times(const Eigen::VectorXd& x) const { return a.times(x); }
  [[nodiscard]] Eigen::VectorXd transpose_times(const Eigen::VectorXd& y) const { return a.transpose_times(y); }
};

struct Stopping {
  double tolerance = 0;   // for the gradient's norm over norm(A) * norm(b)
  bool polishes = false;  // whether LSQR goes below `tolerance` while it safely can, as collinear columns need
  std::size_t iterations_max = 0;
  std::function<void(std::size_t iteration, double gradient)> observe{};  // may be empty
};

struct Solution {
  Eigen::VectorXd x;
  double residual = 0;   // norm(b - A x)
  double gradient = 0;   // relative, as Stopping::tolerance is
  double condition = 0;  // of A, estimated from below; 0 if unknown
  std::size_t iterations = 0;
  bool has_converged = false;
};

// Paige and Saunders' LSQR, reorthogonalised and iteratively refined. Of equally good solutions it finds the shortest.
Solution solve_by_lsqr(const LeastSquares& problem, const Stopping& stopping);

Solution solve_by_gradient_descent(const LeastSquares& problem, const Stopping& stopping);

}  // namespace prorata
