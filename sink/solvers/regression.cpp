#include "sink/solvers/regression.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "sink/client/temporary_matrix.hpp"
#include "sink/solvers/design.hpp"
#include "sink/solvers/solvers.hpp"

namespace prorata {
namespace {

constexpr double lsqr_tolerance = 1e-14;  // just above the rounding error of a product
constexpr double descent_tolerance = 1e-10;
constexpr std::size_t iterations_max = 10'000;
constexpr double worrying_condition = 1e8;

// The design matrix, stored on the cluster for as long as this object lives.
class Scratch {
 public:
  Scratch(Client& client, const Eigen::MatrixXd& a, Fit& fit)
      : client_(client),
        fit_(fit),
        temporary_(client, "regress", fit.warnings),
        stored_(client.put(
            temporary_.name(),
            row_major(a.data(), static_cast<std::size_t>(a.cols()), static_cast<std::size_t>(a.rows())).transposed())) {
    note(stored_.warnings());
  }

  Eigen::VectorXd times(const Eigen::VectorXd& vector, bool is_transposed) {
    const MatrixView x = row_major(vector.data(), static_cast<std::size_t>(vector.size()), 1);
    const Product product = is_transposed ? client_.multiply_transposed(stored_, x) : client_.multiply(stored_, x);
    ++fit_.products;
    note(product.report.warnings);
    return Eigen::VectorXd::Map(product.matrix.elements<double>(), static_cast<Eigen::Index>(product.matrix.rows));
  }

 private:
  void note(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (std::ranges::count(fit_.warnings, warning) == 0) fit_.warnings.push_back(warning);
    }
  }

  Client& client_;
  Fit& fit_;
  TemporaryMatrix temporary_;
  StoredMatrix stored_;
};

Solution solve(Client& client, const Design& design, const FitOptions& options, Fit& fit) {
  Scratch a(client, design.a, fit);
  const LeastSquares problem{.columns = design.a.cols(),
                             .times = [&](const Eigen::VectorXd& x) { return a.times(x, false); },
                             .transpose_times = [&](const Eigen::VectorXd& y) { return a.times(y, true); },
                             .b = design.b};
  const bool is_lsqr = options.method == Method::lsqr;
  const Stopping stopping{.tolerance = options.tolerance.value_or(is_lsqr ? lsqr_tolerance : descent_tolerance),
                          .polishes = !options.tolerance,
                          .iterations_max = options.iterations_max.value_or(iterations_max),
                          .observe = options.observe};
  const Instant started = std::chrono::steady_clock::now();
  Solution solution = is_lsqr ? solve_by_lsqr(problem, stopping) : solve_by_gradient_descent(problem, stopping);
  fit.seconds = to_seconds(std::chrono::steady_clock::now() - started);
  if (!solution.has_converged) {
    fit.warnings.push_back(
        fmt::format("not converged after {}: the gradient is {:.2g} and the tolerance {:.2g}, so the coefficients are "
                    "not the best; {}",
                    format_count(solution.iterations, "iteration"), solution.gradient, stopping.tolerance,
                    is_lsqr ? "raise --iterations" : "raise --iterations, or use --method lsqr"));
  }
  if (solution.condition > worrying_condition) {
    fit.warnings.push_back(
        fmt::format("some columns are nearly combinations of others (condition number {:.0e}), so their coefficients "
                    "mean little; --drop some",
                    solution.condition));
  }
  return solution;
}

}  // namespace

Regression::Regression(const Array& table, const std::string& target, bool skip_incomplete) {
  if (table.view.is_complex)
    throw InputError(
        "it holds complex numbers, and a regression needs real ones; save the parts as columns of their own");
  design_ = std::make_shared<Design>(make_design(table, target, skip_incomplete));
}

Fit Regression::fit(Client& client, const FitOptions& options) const {
  const Design& design = *design_;
  Fit fit{
      .intercept = design.target.mean, .rows = static_cast<std::size_t>(design.b.size()), .warnings = design.warnings};
  const Solution solution = solve(client, design, options, fit);
  for (const auto& [name, mean, spread, solved_in, part] : design.features) {
    const double coefficient = spread > 0 ? part * solution.x[solved_in] * (design.target.spread / spread) : 0;
    fit.coefficients.emplace_back(name, coefficient);
    fit.intercept -= coefficient * mean;
  }
  if (design.target.spread > 0) fit.r_squared = 1 - (solution.residual * solution.residual);
  fit.iterations = solution.iterations;
  fit.gradient = solution.gradient;
  fit.has_converged = solution.has_converged;
  return fit;
}

}  // namespace prorata
