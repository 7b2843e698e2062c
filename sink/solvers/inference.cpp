#include "sink/solvers/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

#include "base/text.hpp"
#include "sink/runtime/report.hpp"
#include "sink/solvers/dependence.hpp"
#include "sink/solvers/reporting.hpp"

namespace prorata {
namespace {

using Eigen::VectorXd;

// The Gram matrix takes a product with each column, and its eigenvectors take the sink some 10 d^3 operations.
constexpr Eigen::Index usual_columns_max = 1000;
constexpr Eigen::Index usual_entries_max = Eigen::Index{1} << 29;
constexpr Eigen::Index columns_max = 4096;

// Empty if they are to be computed.
std::string why_not(const LinearMap& a, const FitOptions& options, const Fit& fit) {
  if (options.standard_errors == false) return "standard errors were not asked for";
  if (options.ridge > 0) return "a ridge fit is biased on purpose, so it has no standard errors in the usual sense";
  if (!fit.report.has_converged) return "standard errors are undefined until the fit has converged";
  if (a.columns > columns_max)
    return fmt::format("standard errors are too costly for {} columns; the limit is {}", a.columns, columns_max);
  if (options.standard_errors == true || (a.columns <= usual_columns_max && a.rows * a.columns <= usual_entries_max))
    return "";
  return fmt::format("standard errors are costly for {} x {}, so they were left out; ask for them with {}", a.rows,
                     a.columns, options.solver.names_flags ? "--standard-errors yes" : "standard_errors");
}

void set_error(FitTerm& term, double standard_error, std::size_t degrees) {
  term.standard_error = standard_error;
  term.t = term.coefficient / standard_error;
  if (std::isinf(term.t)) term.p = 0;
  if (std::isfinite(term.t)) term.p = 2 * boost::math::cdf(boost::math::students_t(real(degrees)), -std::abs(term.t));
}

// Returns the names of the terms that the data do not determine. The intercept is the target's mean less `offsets`
// times the scaled coefficients, so the data determine it unless that changes along the null space.
std::vector<std::string> set_errors(const Design& design, const GramInverse& gram, double deviation,
                                    std::size_t degrees, Fit& fit) {
  VectorXd offsets = VectorXd::Zero(gram.root.rows());
  VectorXd open_offsets = offsets;
  std::vector<std::string> open;
  for (std::size_t term = 0; term < fit.terms.size(); ++term) {
    const auto at = static_cast<Eigen::Index>(term);
    const Design::Column& feature = design.features[term];
    if (feature.spread > 0) offsets[at] = feature.mean / feature.spread;
    if (gram.is_determined(at)) {
      set_error(fit.terms[term], deviation * gram.root.row(at).norm() / feature.spread, degrees);
    } else {
      open_offsets[at] = offsets[at];
      open.push_back(feature.name);
    }
  }
  if ((gram.null.transpose() * open_offsets).norm() > gram.null_error * open_offsets.norm()) {
    open.insert(open.begin(), fit.intercept.name);
  } else {
    set_error(fit.intercept,
              deviation * std::hypot(1 / std::sqrt(real(fit.rows)), (gram.root.transpose() * offsets).norm()), degrees);
  }
  return open;
}

void warn_of_indicators(const std::vector<std::string>& names, const SolverOptions& options, Fit& fit) {
  if (names.empty()) return;
  add_caveat(fit.report, fmt::format("the indicators {} sum to the intercept, so only their differences mean anything; "
                                     "{} one of each set, to serve as its baseline",
                                     list_names(names), spell(options, "drop")));
}

// Constants and duplicates have their warnings already, as have too few rows.
void warn_of_combinations(const Design& design, const GramInverse& gram, std::span<const std::string> indicators,
                          const SolverOptions& options, Fit& fit) {
  std::vector<std::string> names;
  Eigen::Index explained = 0;  // dimensions of the null space
  for (Eigen::Index at = 0; at < gram.root.rows(); ++at) {
    const Design::Column& feature = design.features[static_cast<std::size_t>(at)];
    if (feature.spread == 0 || feature.solved_in != at) {
      ++explained;
    } else if (!gram.is_determined(at) && std::ranges::count(indicators, feature.name) == 0) {
      names.push_back(feature.name);
    }
  }
  if (names.empty() || explained == gram.null.cols() || fit.rows <= fit.terms.size()) return;
  add_caveat(fit.report,
             fmt::format("the columns {} are combinations of others, so this is only one of many equally good "
                         "fits; {} some",
                         list_names(names), spell(options, "drop")));
}

}  // namespace

void add_inference(const Design& design, const LinearMap& a, double residual, const FitOptions& options, Fit& fit) {
  fit.standard_errors_note = why_not(a, options, fit);
  const std::optional<GramInverse> gram =
      fit.standard_errors_note.empty() ? std::optional(invert_gram(a)) : std::nullopt;
  const bool may_be_open = options.ridge == 0 && fit.rows > fit.terms.size() && (!gram || gram->null.cols() > 0);
  const std::vector<std::string> indicators =
      may_be_open ? indicators_that_sum_to_one(design, a) : std::vector<std::string>();
  warn_of_indicators(indicators, options.solver, fit);
  if (!gram) return;
  warn_of_combinations(design, *gram, indicators, options.solver, fit);

  const std::size_t degrees = minus_or_zero(fit.rows - 1, static_cast<std::size_t>(gram->root.cols()));
  fit.residual_degrees_of_freedom = degrees;
  if (degrees == 0) {
    fit.standard_errors_note = "standard errors are undefined, because the fit leaves no residual degree of freedom";
    return;
  }
  const double deviation = residual / std::sqrt(real(degrees));
  fit.residual_standard_error = deviation;
  if (const std::vector<std::string> open = set_errors(design, *gram, deviation, degrees, fit); !open.empty())
    fit.standard_errors_note =
        fmt::format("standard errors are undefined for {}, which the data do not determine", list_names(open));
}

}  // namespace prorata
