#include "sink/solvers/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"

namespace prorata {
namespace {

std::string describe_outcome(const SolverReport& report) {
  return fmt::format("{} after {}, in {}", report.has_converged ? "converged" : "has NOT CONVERGED",
                     format_count(report.iterations, "iteration"), format_seconds(report.seconds));
}

Row row_of(const FitTerm& term, bool has_errors) {
  Row row{printable(term.name), fmt::format("{:#.9g}", term.coefficient)};
  if (!has_errors) return row;
  const auto cell = [](double value, int digits) {
    return std::isnan(value) ? "-" : fmt::format("{:#.{}g}", value, digits);
  };
  row.insert(row.end(), {cell(term.standard_error, 6), cell(term.t, 4), term.p < 1e-300 ? "<1e-300" : cell(term.p, 3)});
  return row;
}

}  // namespace

Summary summary_of(const Pca& pca) {
  Summary summary{.table = {{"component", "singular value", "variance", "share", "cumulative"}}, .remarks = {}};
  double cumulative = 0;
  for (std::size_t at = 0; at < pca.singular_values.size(); ++at) {
    cumulative += pca.explained_variance_ratio[at];
    summary.table.push_back({fmt::format("PC{}", at + 1), fmt::format("{:#.7g}", pca.singular_values[at]),
                             fmt::format("{:#.7g}", pca.explained_variance[at]),
                             fmt::format("{:.2f}%", 100 * pca.explained_variance_ratio[at]),
                             fmt::format("{:.2f}%", 100 * cumulative)});
  }
  summary.remarks.push_back(fmt::format("{} of {}; {}", format_count(pca.scores.rows, "row"),
                                        format_count(pca.components.columns, "column"), describe_outcome(pca.report)));
  return summary;
}

Summary summary_of(const Fit& fit, const std::string& method) {
  const bool has_errors = fit.residual_standard_error.has_value();
  Summary summary{
      .table = {has_errors ? Row{"term", "coefficient", "std. error", "t", "p"} : Row{"term", "coefficient"},
                row_of(fit.intercept, has_errors)},
      .remarks = {}};
  for (const FitTerm& term : fit.terms) summary.table.push_back(row_of(term, has_errors));
  if (fit.residual_standard_error) {
    summary.remarks.push_back(fmt::format("residual standard error {:#.6g} on {} of freedom",
                                          *fit.residual_standard_error,
                                          format_count(fit.residual_degrees_of_freedom.value_or(0), "degree")));
  }
  if (!fit.standard_errors_note.empty()) summary.remarks.push_back(fit.standard_errors_note);
  summary.remarks.push_back(fmt::format("R² {} on {}; {} {}",
                                        fit.r_squared ? fmt::format("{:.6f}", *fit.r_squared) : "undefined",
                                        format_count(fit.rows, "row"), method, describe_outcome(fit.report)));
  return summary;
}

std::string format_summary(const Summary& summary) {
  const std::string alignment = "<" + std::string(summary.table.front().size() - 1, '>');
  return fmt::format("{}\n{}\n", format_table(alignment, summary.table), join(summary.remarks, "\n"));
}

}  // namespace prorata
