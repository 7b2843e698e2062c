#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/time.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/analysis.hpp"
#include "sink/client/temporary_matrix.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"
#include "sink/solvers/block_lanczos.hpp"
#include "sink/solvers/reporting.hpp"
#include "sink/solvers/stored_map.hpp"

namespace prorata {
namespace {

using Eigen::VectorXd;

constexpr double pca_tolerance = 1e-7;
constexpr std::size_t pca_iterations_max = 1000;

void require_room_for(const PcaOptions& options, std::size_t rows, std::size_t columns) {
  require_valid(options.solver);
  if (rows < 2 || columns == 0)
    throw InputError(
        fmt::format("the matrix is {} x {}, and a variance needs two rows and a column; add some", rows, columns));
  if (options.components >= 1 && options.components <= std::min(rows, columns)) return;
  throw InputError(fmt::format("k is {}, but a matrix of {} x {} has {}; ask for 1 to {}", options.components, rows,
                               columns, format_count(std::min(rows, columns), "component"), std::min(rows, columns)));
}

// How the columns are centred and scaled.
struct Scaling {
  VectorXd means;
  VectorXd scales;
  VectorXd weights;  // the inverse scales; 0 for a column that comes out as zeros, so that it adds no rounding errors
  double norm = 0;   // Frobenius, of the result
};

Scaling scaling_for(const std::vector<Moments>& moments, const PcaOptions& options, SolverReport& report) {
  const auto count = std::ssize(moments);
  Scaling scaling{.means = VectorXd::Zero(count), .scales = VectorXd::Ones(count), .weights = VectorXd::Zero(count)};
  VectorXd norms(count);
  std::vector<std::string> constants;
  for (Eigen::Index at = 0; at < count; ++at) {
    const auto [rows, mean, squares] = moments[static_cast<std::size_t>(at)];
    if (squares == 0) constants.push_back(name_of_column(options.solver, static_cast<std::size_t>(at)));
    if (options.center) scaling.means[at] = mean;
    if (options.scale && squares > 0) scaling.scales[at] = std::sqrt(squares / (rows - 1));
    norms[at] = std::hypot(std::sqrt(squares), std::sqrt(rows) * (mean - scaling.means[at])) / scaling.scales[at];
    if (norms[at] > 0) scaling.weights[at] = 1 / scaling.scales[at];
  }
  scaling.norm = norms.stableNorm();
  if (scaling.norm == 0)
    throw InputError(fmt::format("every column is {}, so there is no variance to explain; check the data",
                                 options.center ? "constant" : "zero"));
  if (!constants.empty() && (options.center || options.scale)) {
    add_caveat(report,
               fmt::format("{} {} constant, and so {}: {}", format_count(constants.size(), "column"),
                           constants.size() == 1 ? "is" : "are",
                           options.center ? "without a part in any component" : "not scaled", list_names(constants)));
  }
  return scaling;
}

// Of entries that are equally large but for the solver's error, the first decides, so that the sign is repeatable.
void make_largest_positive(Eigen::Ref<VectorXd> component) {
  const double large = (1 - 1e-4) * component.cwiseAbs().maxCoeff();
  if (*std::ranges::find_if(component, [&](double entry) { return std::abs(entry) >= large; }) < 0) component *= -1;
}

void warn_of_shortfalls(const TruncatedSvd& svd, const LinearMap& b, const SvdRequest& request, const MatrixInfo& info,
                        const SolverOptions& options, SolverReport& report) {
  const Eigen::Index rank = (svd.values.array() > 0).count();
  const char* remedy = info.precision == Precision::float32
                           ? "store the matrix with the dtype float64"
                           : "subtract the means beforehand, or bring the columns to like sizes";
  if (!svd.has_converged) {
    add_caveat(report,
               fmt::format("not converged after {}: the largest residual is {:.2g} and the tolerance {:.2g}; raise {}",
                           format_count(svd.iterations, "iteration"), svd.residuals.maxCoeff(), request.tolerance,
                           spell(options, "iterations")));
  }
  if (rank < request.count) {
    add_caveat(report,
               fmt::format("the data have rank {} to within rounding, so from component {} on the singular values "
                           "and scores are 0, and the directions arbitrary; ask for fewer",
                           rank, rank + 1));
  }
  if (const Eigen::Index sharp = (svd.values.array() > 1e4 * b.noise).count(); sharp < rank) {
    add_caveat(report,
               fmt::format("from component {} on, rounding may leave fewer than four digits; if they matter, {}",
                           sharp + 1, remedy));
  }
}

Matrix as_matrix(Block block) {
  const auto owner = std::make_shared<Block>(std::move(block));
  return {.data = {owner, owner->data()},
          .rows = static_cast<std::size_t>(owner->rows()),
          .columns = static_cast<std::size_t>(owner->cols())};
}

std::vector<double> as_list(const VectorXd& values) { return {values.begin(), values.end()}; }

}  // namespace

Pca pca(Client& client, const StoredMatrix& a, const PcaOptions& options) {
  const Instant started = std::chrono::steady_clock::now();
  SolverReport report;
  const LinearMap stored = map_of(client, a, options.solver.is_transposed, report);
  require_room_for(options, static_cast<std::size_t>(stored.rows), static_cast<std::size_t>(stored.columns));
  const std::vector<Moments> moments = finite_moments(client, a, options.solver, report);
  const Scaling scaling = scaling_for(moments, options, report);
  // With a norm of 1, nothing that the solver squares can overflow or underflow.
  const LinearMap b = standardised(stored, moments, scaling.means, scaling.weights / scaling.norm);
  const double tolerance = options.solver.tolerance.value_or(pca_tolerance);
  const SvdRequest request{.count = static_cast<Eigen::Index>(options.components),
                           .tolerance = tolerance,
                           .iterations_max = options.solver.iterations_max.value_or(pca_iterations_max),
                           .seed = options.seed,
                           .observe = observer_for(options.solver, tolerance)};
  TruncatedSvd svd = truncated_svd(b, request);
  warn_of_shortfalls(svd, b, request, a.info(), options.solver, report);

  const Eigen::Index rank = (svd.values.array() > 0).count();
  svd.right.leftCols(rank).array().colwise() *= (scaling.weights.array() > 0).cast<double>();
  for (Eigen::Index at = 0; at < request.count; ++at) make_largest_positive(svd.right.col(at));
  svd.right.array() += 0.0;  // so that no zero is negative
  Block scores = b.times(svd.right);
  scores *= scaling.norm;
  scores.rightCols(request.count - rank).setZero();
  const VectorXd values = scaling.norm * svd.values;
  report.has_converged = svd.has_converged;
  report.iterations = svd.iterations;
  report.seconds = to_seconds(std::chrono::steady_clock::now() - started);
  return {.scores = as_matrix(std::move(scores)),
          .components = as_matrix(svd.right.transpose()),
          .singular_values = as_list(values),
          .explained_variance = as_list(values.cwiseAbs2() / static_cast<double>(b.rows - 1)),
          .explained_variance_ratio = as_list(svd.values.cwiseAbs2()),
          .residuals = as_list(svd.residuals),
          .means = as_list(scaling.means),
          .scales = as_list(scaling.scales),
          .report = std::move(report)};
}

Pca pca(Client& client, const MatrixView& a, const PcaOptions& options) {
  require_real(a);
  return with_temporary(
      client, "pca", [&](const std::string& name) { return client.put(name, a); },
      [&](const StoredMatrix& stored) { return pca(client, stored, options); });
}

}  // namespace prorata
