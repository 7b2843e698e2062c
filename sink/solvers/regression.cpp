#include "sink/solvers/regression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "compute/kernels/storage.hpp"
#include "compute/sparse/compressed.hpp"
#include "sink/client/temporary_matrix.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"
#include "sink/solvers/design.hpp"
#include "sink/solvers/inference.hpp"
#include "sink/solvers/least_squares.hpp"
#include "sink/solvers/reporting.hpp"
#include "sink/solvers/stored_map.hpp"

namespace prorata {
namespace {

using Eigen::VectorXd;

constexpr double lsqr_tolerance = 1e-14;  // just above the rounding error of a product in float64
constexpr double descent_tolerance = 1e-10;
constexpr std::size_t fit_iterations_max = 10'000;
constexpr double worrying_condition = 1e8;

void require_fittable(std::size_t rows, const MatrixView& y, const FitOptions& options) {
  require_valid(options.solver);
  require_real(y);
  if (!(options.ridge >= 0) || std::isinf(options.ridge))
    throw InputError(fmt::format("{} is {}; give a number, 0 or more", spell(options.solver, "ridge"), options.ridge));
  if (rows == 0) throw InputError("it has no rows to fit; check what wrote it");
  if (y.rows != rows || y.columns != 1) {
    throw InputError(
        fmt::format("the target is {} x {}, and the matrix has {}; give one column, with an entry for each", y.rows,
                    y.columns, format_count(rows, "row")));
  }
}

VectorXd each(const Design& design, const std::function<double(const Design::Column&)>& value) {
  VectorXd values(std::ssize(design.features));
  std::ranges::transform(design.features, values.begin(), value);
  return values;
}

// `held` has one column for each set of duplicates. This has them all, and so LSQR's shortest solution treats them
// alike.
LinearMap with_duplicates(const LinearMap& held, const Design& design) {
  const auto times = [held, &design](const Block& x) {
    Block merged = Block::Zero(x.rows(), x.cols());
    for (Eigen::Index at = 0; const Design::Column& feature : design.features)
      merged.row(feature.solved_in) += feature.sign * x.row(at++);
    return held.times(merged);
  };
  const auto transpose_times = [held, &design](const Block& y) {
    const Block merged = held.transpose_times(y);
    Block product(merged.rows(), merged.cols());
    for (Eigen::Index at = 0; const Design::Column& feature : design.features)
      product.row(at++) = feature.sign * merged.row(feature.solved_in);
    return product;
  };
  return {held.rows, held.columns, times, transpose_times, held.noise * std::sqrt(static_cast<double>(held.columns))};
}

// Ridge regression is least squares with a further row for each column: [A diag(kept); diag(penalties)] against [b; 0].
LeastSquares penalised(const LinearMap& a, const VectorXd& b, const VectorXd& kept, const VectorXd& penalties) {
  const auto times = [=](const Block& x) {
    Block product(a.rows + a.columns, x.cols());
    product << a.times(kept.asDiagonal() * x), penalties.asDiagonal() * x;
    return product;
  };
  const auto transpose_times = [=](const Block& y) -> Block {
    return kept.asDiagonal() * a.transpose_times(y.topRows(a.rows)) + penalties.asDiagonal() * y.bottomRows(a.columns);
  };
  LeastSquares problem{.a = {a.rows + a.columns, a.columns, times, transpose_times, a.noise}, .b = b};
  problem.b.conservativeResizeLike(VectorXd::Zero(problem.a.rows));
  return problem;
}

Solution solve(const LeastSquares& problem, const FitOptions& options, SolverReport& report) {
  const SolverOptions& solver = options.solver;
  const bool is_lsqr = options.method == FitMethod::lsqr;
  const double tolerance =
      solver.tolerance.value_or(std::max(is_lsqr ? lsqr_tolerance : descent_tolerance, problem.a.noise));
  const Stopping stopping{.tolerance = tolerance,
                          .polishes = !solver.tolerance,
                          .iterations_max = solver.iterations_max.value_or(fit_iterations_max),
                          .observe = observer_for(solver, tolerance)};
  Solution solution = is_lsqr ? solve_by_lsqr(problem, stopping) : solve_by_gradient_descent(problem, stopping);
  report.iterations = solution.iterations;
  report.has_converged = solution.has_converged;
  if (!solution.has_converged) {
    add_caveat(report, fmt::format("not converged after {}: the gradient is {:.2g} and the tolerance {:.2g}, so the "
                                   "coefficients are not the best; raise {}{}",
                                   format_count(solution.iterations, "iteration"), solution.gradient, tolerance,
                                   spell(solver, "iterations"),
                                   is_lsqr ? "" : fmt::format(", or use {} lsqr", spell(solver, "method"))));
  }
  if (solution.condition > std::min(worrying_condition, 1e-2 / problem.a.noise)) {
    add_caveat(report, fmt::format("some columns are nearly combinations of others (condition number {:.0e}), so their "
                                   "coefficients mean little; {} some",
                                   solution.condition, spell(solver, "drop")));
  }
  return solution;
}

// `a` has the design's features as its columns, and counts its products in `fit`.
void complete(const Design& design, const LinearMap& a, const FitOptions& options, Fit& fit) {
  const Instant started = std::chrono::steady_clock::now();
  for (const std::string& warning : design.warnings) add_caveat(fit.report, warning);
  // With its penalty, a column that is not scaled has this norm.
  const double root = std::sqrt(options.ridge);
  const VectorXd norms = each(design, [&](const Design::Column& feature) { return std::hypot(feature.spread, root); });
  const VectorXd kept = each(design, &Design::Column::spread).cwiseQuotient(norms);
  const Solution solution =
      solve(root > 0 ? penalised(a, design.b, kept, root * norms.cwiseInverse()) : LeastSquares{a, design.b}, options,
            fit.report);
  const double residual = root > 0 ? (design.b - a.times(kept.cwiseProduct(solution.x))).norm() : solution.residual;

  fit.rows = static_cast<std::size_t>(design.b.size());
  fit.gradient = solution.gradient;
  fit.intercept = {.name = "(intercept)", .coefficient = design.target.mean};
  for (Eigen::Index at = 0; at < a.columns; ++at) {
    const Design::Column& feature = design.features[static_cast<std::size_t>(at)];
    const double coefficient = feature.spread > 0 ? solution.x[at] * (design.target.spread / norms[at]) : 0;
    fit.terms.push_back({.name = feature.name, .coefficient = coefficient});
    fit.intercept.coefficient -= coefficient * feature.mean;
  }
  if (design.target.spread > 0) fit.r_squared = 1 - (residual * residual);
  add_inference(design, a, residual * design.target.spread, options, fit);
  fit.report.seconds = to_seconds(std::chrono::steady_clock::now() - started);
}

}  // namespace

Regression::Regression(const MatrixView& x, const MatrixView& y, FitOptions options,
                       std::optional<std::size_t> target_column)
    : options_(std::move(options)) {
  require_real(x);
  require_fittable(x.rows, y, options_);
  design_ = std::make_shared<Design>(make_design(x, as_dense(y).view, options_, target_column));
}

Fit Regression::fit(Client& client) const {
  const Eigen::MatrixXd& a = design_->a;
  const auto put = [&](const std::string& name) {
    return client.put(
        name, row_major(a.data(), static_cast<std::size_t>(a.cols()), static_cast<std::size_t>(a.rows())).transposed());
  };
  return with_temporary(client, "regress", put, [&](const StoredMatrix& stored) {
    Fit made;
    complete(*design_, with_duplicates(map_of(client, stored, false, made.report), *design_), options_, made);
    return made;
  });
}

Fit regress(Client& client, const StoredMatrix& x, const MatrixView& y, const FitOptions& options) {
  if (options.skip_incomplete || !options.categorical.empty()) {
    throw InputError(
        fmt::format("{} is for a dense table at hand, and not for a stored or sparse matrix; prepare its rows and "
                    "columns before storing it",
                    spell(options.solver, options.skip_incomplete ? "skip_incomplete" : "categorical")));
  }
  Fit fit;
  const LinearMap stored = map_of(client, x, options.solver.is_transposed, fit.report);
  require_fittable(static_cast<std::size_t>(stored.rows), y, options);
  const std::vector<Moments> moments = finite_moments(client, x, options.solver, fit.report);
  const Design design = make_design(moments, as_dense(y).view, options);
  const VectorXd weights =
      each(design, [](const Design::Column& feature) { return feature.spread > 0 ? 1 / feature.spread : 0; });
  complete(design, standardised(stored, moments, each(design, &Design::Column::mean), weights), options, fit);
  return fit;
}

Fit regress(Client& client, const MatrixView& x, const MatrixView& y, const FitOptions& options) {
  const bool needs_copy =
      size_of(own_storage(x)) >= sizeof(float) || options.skip_incomplete || !options.categorical.empty();
  if (!x.sparse && needs_copy) return Regression(x, y, options).fit(client);
  require_real(x);
  const auto put = [&](const std::string& name) { return client.put_as(name, x, {.dtype = Precision::float64}); };
  return with_temporary(client, "regress", put,
                        [&](const StoredMatrix& stored) { return regress(client, stored, y, options); });
}

}  // namespace prorata
