#include "sink/solvers/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/columns.hpp"

namespace prorata {
namespace {

using Eigen::Index;

// Names the first value that is not finite, and every other column that has one from that row on.
[[noreturn]] void refuse_not_finite(const Array& table, std::size_t row, std::size_t column) {
  std::vector<std::string> others;
  for (std::size_t other = 0; other < table.view.columns; ++other) {
    std::size_t at = row;
    while (at < table.view.rows && std::isfinite(element_at(table.view, at, other))) ++at;
    if (at < table.view.rows && other != column) others.push_back(quote(table.name_of_column(other)));
  }
  constexpr std::size_t listed_max = 100;
  if (others.size() > listed_max) {
    others[listed_max] = fmt::format("and {} more", others.size() - listed_max);
    others.resize(listed_max + 1);
  }
  throw InputError(fmt::format(
      "column {} is {} in row {} of the data{}; give --skip-incomplete, or --drop {} unless it is the target",
      quote(table.name_of_column(column)), element_at(table.view, row, column), row + 1,
      others.empty() ? "" : ", and there is nan or inf in " + join(others) + " too", others.empty() ? "it" : "each"));
}

void copy_rows(const Array& table, std::size_t target, bool skip_incomplete, Design& design) {
  const auto features = static_cast<Index>(table.view.columns - 1);
  const auto before = static_cast<Index>(target);
  design.a.resize(static_cast<Index>(table.view.rows), features);
  design.b.resize(design.a.rows());
  Eigen::RowVectorXd values(features + 1);
  Index kept = 0;
  for (std::size_t row = 0; row < table.view.rows; ++row) {
    gather({table.view}, {.rows = {row, 1}, .columns = table.view.columns}, values.data());
    if (const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
        bad != values.end()) {
      if (skip_incomplete) continue;
      refuse_not_finite(table, row, static_cast<std::size_t>(bad - values.begin()));
    }
    design.a.row(kept).head(before) = values.head(before);
    design.a.row(kept).tail(features - before) = values.tail(features - before);
    design.b[kept++] = values[before];
  }
  if (kept == design.a.rows()) return;
  design.warnings.push_back(
      fmt::format("skipped {} with nan or inf", format_count(static_cast<std::size_t>(design.a.rows() - kept), "row")));
  design.a.conservativeResize(kept, features);
  design.b.conservativeResize(kept);
}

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
  const auto column = [&](std::size_t feature) { return design.a.col(static_cast<Index>(feature)); };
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
void merge_duplicates(Design& design) {
  for (const std::vector<std::size_t>& group : groups_of_equals(design)) {
    const std::size_t kept =
        std::ranges::min(group, {}, [&](std::size_t feature) { return std::pair(noise_of(design, feature), feature); });
    for (const std::size_t feature : group) {
      Design::Column& column = design.features[feature];
      auto values = design.a.col(static_cast<Index>(feature));
      column.solved_in = static_cast<Index>(kept);
      column.part = std::copysign(1 / real(group.size()), values.dot(design.a.col(column.solved_in)));
      if (feature == kept) continue;
      values.setZero();
      design.warnings.push_back(fmt::format("column {} duplicates {}, so they share one effect equally; --drop either",
                                            quote(column.name), quote(design.features[kept].name)));
    }
  }
}

}  // namespace

Design make_design(const Array& table, const std::string& target, bool skip_incomplete) {
  if (table.view.rows == 0) throw InputError("it has no rows to fit; check what wrote it");
  std::vector<std::string> names(table.view.columns);
  for (std::size_t column = 0; column < names.size(); ++column) names[column] = table.name_of_column(column);
  const std::size_t target_column = find_column(names, target, "--target");
  names.erase(names.begin() + static_cast<std::ptrdiff_t>(target_column));
  if (names.empty()) {
    throw InputError(
        fmt::format("no column is left to explain {} with; check --drop and --delimiter, or give --index-column no if "
                    "the first column is data",
                    quote(target)));
  }

  Design design;
  copy_rows(table, target_column, skip_incomplete, design);
  if (design.b.size() == 0) throw InputError("no row is complete; --drop the columns that have nan or inf");
  design.target = standardise(target, design.b);
  if (design.target.spread == 0)
    design.warnings.push_back(fmt::format("the target {} is constant, so there is nothing to explain", quote(target)));
  for (std::string& name : names) {
    const auto values = design.a.col(std::ssize(design.features));
    const Design::Column& feature = design.features.emplace_back(standardise(std::move(name), values));
    if (feature.spread == 0) {
      design.warnings.push_back(fmt::format(
          "column {} is constant, so its coefficient is 0 and the intercept stands for it", quote(feature.name)));
    }
  }
  if (std::ranges::all_of(design.features, [](const Design::Column& feature) { return feature.spread == 0; })) {
    throw InputError(
        fmt::format("no column is left to explain {} with, as every other is constant over its {}; add one that varies",
                    quote(target), format_count(static_cast<std::size_t>(design.a.rows()), "row")));
  }
  if (design.a.rows() <= design.a.cols()) {
    design.warnings.push_back(fmt::format(
        "{} cannot determine {} and an intercept; this is the fit with the smallest scaled ones",
        format_count(static_cast<std::size_t>(design.a.rows()), "row"), format_count(names.size(), "coefficient")));
  }
  merge_duplicates(design);
  return design;
}

}  // namespace prorata
