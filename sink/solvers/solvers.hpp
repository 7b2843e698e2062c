#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <functional>

// Minimise norm(b - A x), where A is known only by its products. A step takes one with A and one with its transpose.
namespace prorata {

struct LeastSquares {
  Eigen::Index columns = 0;
  std::function<Eigen::VectorXd(const Eigen::VectorXd&)> times;
  std::function<Eigen::VectorXd(const Eigen::VectorXd&)> transpose_times;
  Eigen::VectorXd b;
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
