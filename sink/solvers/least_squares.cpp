#include "sink/solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "base/random.hpp"

namespace prorata {
namespace {

using Eigen::VectorXd;

double normalise(VectorXd& vector) {
  const double norm = vector.norm();
  if (norm > 0) vector /= norm;
  return norm;
}

// Reorthogonalises LSQR's directions, which rounding would repeat. Orthogonal ones number at most A's columns.
class Basis {
 public:
  void remove_from(VectorXd& vector) const {
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (const VectorXd& known : vectors_) vector -= known.dot(vector) * known;
    }
  }

  void add(const VectorXd& unit) {
    if (vectors_.size() * static_cast<std::size_t>(unit.size()) * sizeof(double) < bytes_max) vectors_.push_back(unit);
  }

 private:
  static constexpr std::size_t bytes_max = 64 * mebibyte;

  std::vector<VectorXd> vectors_;
};

// Adds to `solution` the least-squares correction for the residual `u`. The names are those of the paper.
void run_lsqr(const LeastSquares& problem, VectorXd u, const Stopping& stopping, Solution& solution) {
  const double size = normalise(u);
  VectorXd v = problem.transpose_times(u);
  double alpha = normalise(v);
  VectorXd w = v;
  double phi_bar = size;
  double rho_bar = alpha;
  double norm = std::max(alpha, 1.0);  // of A; no less than that of a column, which callers scale to 1
  solution.gradient = alpha / norm;
  solution.has_converged = solution.gradient <= stopping.tolerance;
  const double aim = stopping.tolerance * (stopping.polishes && !solution.has_converged ? 1e-3 : 1);
  for (Basis basis; solution.gradient > aim && solution.iterations < stopping.iterations_max;) {
    basis.add(v);
    u = problem.times(v) - (alpha * u);
    const double beta = normalise(u);
    norm = std::max(norm, std::hypot(alpha, beta));
    v = problem.transpose_times(u) - (beta * v);
    basis.remove_from(v);
    alpha = normalise(v);
    ++solution.iterations;

    const double rho = std::hypot(rho_bar, beta);
    const double condition = w.norm() * norm / rho;
    const double usable = std::min(condition_max, norm / problem.a.negligible());
    // Once within the tolerance, a direction that doubles the condition estimate is taken for rounding noise too.
    if (condition >= (solution.has_converged ? 2 * solution.condition : usable)) {
      solution.has_converged = true;
      return;
    }
    solution.condition = std::max(solution.condition, condition);
    const double cosine = rho_bar / rho;
    const double sine = beta / rho;
    solution.x += (cosine * phi_bar / rho) * w;
    w = v - ((sine * alpha / rho) * w);
    rho_bar = -cosine * alpha;
    phi_bar *= sine;
    solution.gradient = phi_bar * std::abs(rho_bar) / (norm * size);
    if (stopping.observe) stopping.observe(solution.iterations, solution.gradient);
    if (solution.gradient <= stopping.tolerance) solution.has_converged = true;
  }
}

// norm(A)^2 by power iteration, which underestimates. Descent is stable if the estimate is over half the truth.
double squared_norm_of(const LeastSquares& problem) {
  Random random(1);
  VectorXd v = VectorXd::NullaryExpr(problem.a.columns, [&] { return random.gaussian(); });
  double estimate = normalise(v);
  for (int step = 0; step < 16; ++step) {
    v = problem.transpose_times(problem.times(v));
    estimate = normalise(v);
  }
  return estimate;
}

}  // namespace

Solution solve_by_lsqr(const LeastSquares& problem, const Stopping& stopping) {
  Solution solution{.x = VectorXd::Zero(problem.a.columns), .residual = problem.b.norm()};
  // Iterative refinement: in a nearly exact fit, the error of one run is small beside b but not beside the residual.
  for (VectorXd residual = problem.b;;) {
    run_lsqr(problem, residual, stopping, solution);
    residual = problem.b - problem.times(solution.x);
    const double before = std::exchange(solution.residual, residual.norm());
    const bool is_worth_refining =
        solution.residual < before / 10 && solution.residual > stopping.tolerance * problem.b.norm();
    if (!solution.has_converged || !is_worth_refining) return solution;
  }
}

Solution solve_by_gradient_descent(const LeastSquares& problem, const Stopping& stopping) {
  const double squared_norm = squared_norm_of(problem);
  const double scale = std::sqrt(squared_norm) * problem.b.norm();
  Solution solution{.x = VectorXd::Zero(problem.a.columns)};
  for (VectorXd residual = problem.b;; ++solution.iterations) {
    const VectorXd descent = problem.transpose_times(residual);
    solution.residual = residual.norm();
    solution.gradient = scale > 0 ? descent.norm() / scale : 0;
    solution.has_converged = solution.gradient <= stopping.tolerance;
    if (stopping.observe) stopping.observe(solution.iterations, solution.gradient);
    if (solution.has_converged || solution.iterations >= stopping.iterations_max) return solution;
    solution.x += descent / squared_norm;
    residual = problem.b - problem.times(solution.x);
  }
}

}  // namespace prorata
