#include "sink/solvers/stored_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "sink/runtime/report.hpp"
#include "sink/solvers/reporting.hpp"

namespace prorata {
namespace {

[[noreturn]] void refuse_not_finite(Client& client, const StoredMatrix& a, const std::vector<Moments>& moments,
                                    const SolverOptions& options) {
  const auto is_bad = [](const Moments& column) { return !std::isfinite(column.mean + column.squares); };
  const auto first = static_cast<std::size_t>(std::ranges::find_if(moments, is_bad) - moments.begin());
  std::vector<double> entries(static_cast<std::size_t>(moments[first].count));
  Selection selection;
  (options.is_transposed ? selection.rows : selection.columns) = std::vector{Range{first, 1}};
  client.get_as(a, Storage::float64, entries.data(), selection);
  const std::string name = name_of_column(options, first);
  const auto bad = std::ranges::find_if_not(entries, [](double entry) { return std::isfinite(entry); });
  if (bad == entries.end())
    throw InputError(fmt::format("column {} is so large that its variance overflows; scale it down", quote(name)));
  std::vector<std::string> others;
  for (std::size_t column = first + 1; column < moments.size(); ++column) {
    if (is_bad(moments[column])) others.push_back(name_of_column(options, column));
  }
  throw InputError(
      describe_not_finite(name, *bad, static_cast<std::size_t>(bad - entries.begin()) + options.first_number, others) +
      "; replace such entries, or leave their rows or columns out");
}

}  // namespace

LinearMap map_of(Client& client, const StoredMatrix& a, bool is_transposed, SolverReport& report) {
  const auto multiplier = [&](bool by_transpose) {
    return [&client, a, &report, by_transpose](const Block& block) -> Block {
      const MatrixView x =
          row_major(block.data(), static_cast<std::size_t>(block.rows()), static_cast<std::size_t>(block.cols()));
      const Product product = by_transpose ? client.multiply_transposed(a, x) : client.multiply(a, x);
      ++report.products;
      add_new(product.report.warnings, report.warnings);
      add_new(product.report.caveats, report.caveats);
      Block result(static_cast<Eigen::Index>(product.matrix.rows), block.cols());
      gather({product.matrix.view()}, {{0, product.matrix.rows}, 0, x.columns}, result.data());
      return result;
    };
  };
  const LinearMap map{.rows = static_cast<Eigen::Index>(a.info().rows),
                      .columns = static_cast<Eigen::Index>(a.info().columns),
                      .times = multiplier(false),
                      .transpose_times = multiplier(true),
                      .noise = epsilon_of(a.info().precision)};
  return is_transposed ? map.transposed() : map;
}

std::vector<Moments> finite_moments(Client& client, const StoredMatrix& a, const SolverOptions& options,
                                    SolverReport& report) {
  auto [moments, read] = client.column_moments(a, options.is_transposed);
  add_new(read.warnings, report.warnings);
  require_names(options, moments.size());
  const bool is_rounded = !is_integer(a.info().storage) && (a.info().rebuilt || read.rows_rebuilt > 0);
  const double rounding = is_rounded ? 256 * epsilon_of(a.info().precision) : 4 * epsilon_of(Precision::float64);
  for (Moments& column : moments) {
    if (!std::isfinite(column.mean + column.squares)) refuse_not_finite(client, a, moments, options);
    if (std::sqrt(column.squares) <= rounding * std::sqrt(column.count) * std::abs(column.mean)) column.squares = 0;
  }
  return std::move(moments);
}

LinearMap standardised(const LinearMap& a, const std::vector<Moments>& moments, const Eigen::VectorXd& means,
                       const Eigen::VectorXd& weights) {
  // The agents multiply the columns as they are, so the rounding follows their size before they are centred.
  double square = 0;
  for (Eigen::Index at = 0; const Moments& column : moments)
    square += std::pow(weights[at++] * std::hypot(std::sqrt(column.squares), std::sqrt(column.count) * column.mean), 2);
  const auto times = [a, means, weights](const Block& x) {
    const Block weighted = weights.asDiagonal() * x;
    Block product = a.times(weighted);
    product.rowwise() -= (means.transpose() * weighted).eval();
    return product;
  };
  const auto transpose_times = [a, means, weights](const Block& y) -> Block {
    Eigen::RowVectorXd sums = Eigen::RowVectorXd::Zero(y.cols());
    for (const auto& row : y.rowwise()) sums += row;
    return weights.asDiagonal() * (a.transpose_times(y) - (means * sums));
  };
  return {a.rows, a.columns, times, transpose_times, a.noise * std::sqrt(square)};
}

}  // namespace prorata
