#include "sink/solvers/dependence.hpp"

#include <algorithm>
#include <cmath>

#include "sink/solvers/factorisations.hpp"
#include "sink/solvers/least_squares.hpp"

namespace prorata {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// A^T A times `vectors`, in panels that bound the memory on A's long side.
MatrixXd gram_times(const LinearMap& a, const MatrixXd& vectors) {
  constexpr Eigen::Index entries_max = Eigen::Index{1} << 24;
  const Eigen::Index step = std::clamp<Eigen::Index>(entries_max / a.rows, 1, 64);
  MatrixXd product(a.columns, vectors.cols());
  for (Eigen::Index first = 0; first < vectors.cols(); first += step) {
    const Eigen::Index count = std::min(step, vectors.cols() - first);
    product.middleCols(first, count) = a.transpose_times(a.times(vectors.middleCols(first, count)));
  }
  return product;
}

}  // namespace

// The Gram matrix squares the condition number, so only its larger eigenvalues are accurate. Each round keeps those,
// and forms the Gram matrix again on the remaining directions, where its rounding errors are smaller in proportion.
GramInverse invert_gram(const LinearMap& a) {
  constexpr double digits_wanted = 1e10;
  constexpr double least_range = 1e-2;  // of the eigenvalues that a round keeps, however noisy the products are
  GramInverse gram{.root = MatrixXd(a.columns, 0), .null = MatrixXd::Identity(a.columns, a.columns)};
  double negligible = a.negligible();
  double smallest = 1;  // singular value
  while (gram.null.cols() > 0) {
    const MatrixXd images = gram_times(a, gram.null);
    const MatrixXd overlap = gram.root.transpose() * images;
    const MatrixXd rest = gram.null.transpose() * images - overlap.transpose() * overlap;
    gram.null -= gram.root * overlap;
    const auto [squares, vectors] = eigenpairs((rest + rest.transpose()) / 2);
    const double largest = std::sqrt(std::max(squares[0], 0.0));
    negligible = std::max(negligible, largest / condition_max);
    if (largest <= negligible) break;
    const double least_kept = std::min(digits_wanted * a.noise * largest, least_range * squares[0]);
    const Eigen::Index kept = (squares.array() > std::max(least_kept, negligible * negligible)).count();
    gram.root.conservativeResize(Eigen::NoChange, gram.root.cols() + kept);
    gram.root.rightCols(kept) =
        gram.null * vectors.leftCols(kept) * squares.head(kept).cwiseSqrt().cwiseInverse().asDiagonal();
    gram.null *= vectors.rightCols(vectors.cols() - kept);
    smallest = std::sqrt(squares[kept - 1]);
  }
  gram.null_error = std::clamp(a.negligible() / smallest, 1e-7, 1e-2);
  return gram;
}

// Fits a column of ones to the indicators as they were before centring, each scaled to a norm of 1.
std::vector<std::string> indicators_that_sum_to_one(const Design& design, const LinearMap& a) {
  constexpr std::size_t iterations_max = 100;  // one set takes a single one, since its columns are orthogonal
  const auto rows = static_cast<double>(a.rows);
  VectorXd spreads = VectorXd::Zero(a.columns);
  VectorXd means = spreads;
  for (Eigen::Index at = 0; at < a.columns; ++at) {
    const Design::Column& feature = design.features[static_cast<std::size_t>(at)];
    const double square = feature.spread * feature.spread;
    if (!(std::abs(square - (rows * feature.mean * (1 - feature.mean))) < 1e-6 * square)) continue;  // not just 0 and 1
    spreads[at] = feature.spread / std::sqrt(rows * feature.mean);
    means[at] = std::sqrt(feature.mean / rows);
  }
  if (rows * means.squaredNorm() < 1 - 1e-9) return {};  // they have fewer ones than there are rows
  const LinearMap indicators{
      .rows = a.rows,
      .columns = a.columns,
      .times = [&](const Block& x) -> Block { return a.times(spreads.asDiagonal() * x).array() + means.dot(x.col(0)); },
      .transpose_times = [&](const Block& y) -> Block {
        return spreads.asDiagonal() * a.transpose_times(y) + means * y.sum();
      },
      .noise = a.noise};
  const Solution fit = solve_by_lsqr({.a = indicators, .b = VectorXd::Constant(a.rows, 1 / std::sqrt(rows))},
                                     {.tolerance = std::max(1e-10, a.noise), .iterations_max = iterations_max});
  if (fit.residual > std::max(1e-7, a.negligible())) return {};
  std::vector<std::string> names;
  for (Eigen::Index at = 0; at < a.columns; ++at) {
    const double weight = means[at] > 0 ? fit.x[at] / (means[at] * std::sqrt(rows)) : 0;  // of the unscaled column
    if (std::abs(weight) > 1e-2) names.push_back(design.features[static_cast<std::size_t>(at)].name);
  }
  return names;
}

}  // namespace prorata
