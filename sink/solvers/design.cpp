#include "sink/solvers/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "sink/solvers/observations.hpp"
#include "sink/solvers/reporting.hpp"

namespace prorata {
namespace {

Design::Column standardise(std::string name, Eigen::Ref<Eigen::VectorXd> values) {
  const double least = values.minCoeff();
  const double most = values.maxCoeff();
  const double size = std::max(-least, most);
  if (most - least <= 4 * epsilon_of(Precision::float64) * size) {  // equal but for rounding
    values.setZero();
    return {.name = std::move(name), .mean = least};
  }
  // Dividing by a power of two keeps sums from overflowing. The second sweep removes the first mean's rounding error.
  const double unit = std::ldexp(1.0, std::ilogb(size));
  values /= unit;
  double mean = 0;
  for (int sweep = 0; sweep < 2; ++sweep) {
    const double part = values.mean();
    values.array() -= part;
    mean += part;
  }
  const double spread = values.norm();
  values /= spread;
  return {.name = std::move(name), .mean = mean * unit, .spread = spread * unit};
}

// How far the rounding of its values may have moved a column, now that its norm is 1.
double noise_of(const Design& design, std::size_t feature) {
  const Design::Column& column = design.features[feature];
  const double offset = std::abs(column.mean) * std::sqrt(static_cast<double>(design.a.rows())) / column.spread;
  return std::min(1e-13 + (epsilon_of(Precision::float64) * offset), 1e-4);
}

// Groups columns that are equal up to sign. Sorting by the length of a random projection makes them neighbours.
std::vector<std::vector<std::size_t>> groups_of_equals(const Design& design) {
  Random random(1);
  const Eigen::VectorXd line =
      Eigen::VectorXd::NullaryExpr(design.a.rows(), [&] { return random.gaussian(); }).eval().normalized();
  std::vector<std::pair<double, std::size_t>> projections;
  const auto column = [&](std::size_t feature) { return design.a.col(static_cast<Eigen::Index>(feature)); };
  for (std::size_t feature = 0; feature < design.features.size(); ++feature) {
    if (design.features[feature].spread > 0) projections.emplace_back(std::abs(line.dot(column(feature))), feature);
  }
  std::ranges::sort(projections);
  std::vector<std::vector<std::size_t>> groups;
  for (const auto& [length, next] : projections) {
    const std::size_t last = groups.empty() ? next : groups.back().back();
    const double distance = std::min((column(next) - column(last)).norm(), (column(next) + column(last)).norm());
    if (groups.empty() || distance > noise_of(design, next) + noise_of(design, last)) groups.emplace_back();
    groups.back().push_back(next);
  }
  return groups;
}

// Keeps only the most exact column of each group, or the solver would fit the difference between their roundings.
void merge_duplicates(Design& design, const SolverOptions& options) {
  for (const std::vector<std::size_t>& group : groups_of_equals(design)) {
    const std::size_t kept =
        std::ranges::min(group, {}, [&](std::size_t feature) { return std::pair(noise_of(design, feature), feature); });
    for (const std::size_t feature : group) {
      if (feature == kept) continue;
      Design::Column& column = design.features[feature];
      auto values = design.a.col(static_cast<Eigen::Index>(feature));
      column.solved_in = static_cast<Eigen::Index>(kept);
      column.sign = std::copysign(1.0, values.dot(design.a.col(column.solved_in)));
      values.setZero();
      design.warnings.push_back(fmt::format("column {} duplicates {}, so they share one effect equally; {} either",
                                            quote(column.name), quote(design.features[kept].name),
                                            spell(options, "drop")));
    }
  }
}

Design with_target(Observations& observations, const FitOptions& options) {
  Design design{.target = {},
                .b = std::move(observations.y),
                .features = {},
                .a = std::move(observations.x),
                .warnings = std::move(observations.warnings)};
  design.target = standardise(options.target_name, design.b);
  if (design.target.spread == 0)
    design.warnings.push_back(
        fmt::format("the target {} is constant, so there is nothing to explain", quote(options.target_name)));
  return design;
}

// Refuses features that can explain nothing, and warns of those that leave the fit open.
void review_features(Design& design, const FitOptions& options) {
  const std::string rows = format_count(static_cast<std::size_t>(design.b.size()), "row");
  std::vector<std::string> constants;
  for (Eigen::Index at = 0; Design::Column & feature : design.features) {
    feature.solved_in = at++;
    if (feature.spread == 0) constants.push_back(feature.name);
  }
  if (constants.size() == design.features.size()) {
    throw InputError(
        fmt::format("no column is left to explain {} with, as every other is constant over its {}; add one that varies",
                    quote(options.target_name), rows));
  }
  if (!constants.empty()) {
    design.warnings.push_back(
        constants.size() == 1
            ? fmt::format("column {} is constant, so its coefficient is 0 and the intercept stands for it",
                          list_names(constants))
            : fmt::format("columns {} are constant, so their coefficients are 0 and the intercept stands for them",
                          list_names(constants)));
  }
  if (design.b.size() <= std::ssize(design.features) && options.ridge == 0) {
    design.warnings.push_back(
        fmt::format("{} cannot determine {} and an intercept; this is the fit with the smallest scaled ones", rows,
                    format_count(design.features.size(), "coefficient")));
  }
}

}  // namespace

Design make_design(const MatrixView& x, const MatrixView& y, const FitOptions& options,
                   std::optional<std::size_t> target_column) {
  Observations observations = observe_rows(x, y, options, target_column);
  Design design = with_target(observations, options);
  for (std::string& name : observations.names)
    design.features.push_back(standardise(std::move(name), design.a.col(std::ssize(design.features))));
  review_features(design, options);
  if (options.ridge == 0) merge_duplicates(design, options.solver);  // a penalty decides between them by itself
  return design;
}

Design make_design(const std::vector<Moments>& of_stored, const MatrixView& y, const FitOptions& options) {
  Observations observations = observe_target(y, options);
  Design design = with_target(observations, options);
  for (const Moments& column : of_stored) {
    design.features.push_back({.name = name_of_column(options.solver, design.features.size()),
                               .mean = column.mean,
                               .spread = std::sqrt(column.squares)});
  }
  review_features(design, options);
  return design;
}

}  // namespace prorata
