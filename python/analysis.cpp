#include "python/analysis.hpp"

#include <fmt/format.h>
#include <pybind11/stl.h>

#include "prorata/analysis.hpp"
#include "python/buffers.hpp"
#include "sink/solvers/summary.hpp"

namespace py = pybind11;

namespace prorata::python {
namespace {

SolverOptions solver_options(std::optional<double> tolerance, std::optional<std::size_t> iterations, bool is_transposed,
                             std::vector<std::string> names) {
  const auto observe = [](const Iteration& step) {
    const std::string phase = fmt::format("iteration {}, error {:.1e}", step.number, step.error);
    note_iteration({.phase = phase.c_str(), .fraction = step.fraction});
  };
  return {tolerance, iterations, observe, is_transposed, std::move(names), 0};
}

// The results go to Python as the keyword arguments of its classes.
py::dict fields_of(const SolverReport& report, const Summary& summary) {
  using py::literals::operator""_a;
  return py::dict("converged"_a = report.has_converged, "iterations"_a = report.iterations,
                  "products"_a = report.products, "seconds"_a = report.seconds, "warnings"_a = report.warnings,
                  "caveats"_a = report.caveats, "_summary"_a = py::make_tuple(summary.table, summary.remarks));
}

py::dict run_pca(Client& client, const StoredMatrix& a, const PcaOptions& options) {
  const Pca found = [&] {
    const WithoutGil without_gil;
    return pca(client, a, options);
  }();
  py::dict fields = fields_of(found.report, summary_of(found));
  fields["scores"] = Product{.matrix = found.scores, .report = {}};
  fields["components"] = Product{.matrix = found.components, .report = {}};
  fields["singular_values"] = found.singular_values;
  fields["explained_variance"] = found.explained_variance;
  fields["explained_variance_ratio"] = found.explained_variance_ratio;
  fields["residuals"] = found.residuals;
  fields["means"] = found.means;
  fields["scales"] = found.scales;
  return fields;
}

// `x` is a Handle, or a matrix at hand.
py::dict run_regress(Client& client, const py::object& x, const py::object& y, const FitOptions& options) {
  const Borrowed target(y);
  const auto fit_to = [&](const auto& matrix) {
    const WithoutGil without_gil;
    return regress(client, matrix, target.view(), options);
  };
  const Fit fit = py::isinstance<StoredMatrix>(x) ? fit_to(x.cast<StoredMatrix>()) : fit_to(Borrowed(x).view());
  const auto each = [&](auto FitTerm::* field) {
    py::list values;
    for (const FitTerm& term : fit.terms) values.append(term.*field);
    return values;
  };
  py::dict fields = fields_of(fit.report, summary_of(fit, options.method == FitMethod::lsqr ? "lsqr" : "gd"));
  fields["names"] = each(&FitTerm::name);
  fields["coefficients"] = each(&FitTerm::coefficient);
  fields["standard_errors"] = each(&FitTerm::standard_error);
  fields["t_values"] = each(&FitTerm::t);
  fields["p_values"] = each(&FitTerm::p);
  fields["intercept"] = fit.intercept.coefficient;
  fields["intercept_standard_error"] = fit.intercept.standard_error;
  fields["intercept_t_value"] = fit.intercept.t;
  fields["intercept_p_value"] = fit.intercept.p;
  fields["standard_errors_note"] =
      fit.standard_errors_note.empty() ? std::nullopt : std::optional(fit.standard_errors_note);
  fields["residual_degrees_of_freedom"] = fit.residual_degrees_of_freedom;
  fields["residual_standard_error"] = fit.residual_standard_error;
  fields["r_squared"] = fit.r_squared;
  fields["gradient"] = fit.gradient;
  fields["rows"] = fit.rows;
  return fields;
}

}  // namespace

void bind_analysis(py::module_& module) {
  py::class_<SolverOptions>(module, "SolverOptions").def(py::init(&solver_options));
  py::class_<PcaOptions>(module, "PcaOptions").def(py::init<std::size_t, bool, bool, std::uint64_t, SolverOptions>());
  py::class_<FitOptions>(module, "FitOptions")
      .def(py::init([](bool is_descent, double ridge, std::optional<bool> standard_errors, std::string target_name,
                       SolverOptions solver, bool skip_incomplete, decltype(FitOptions::categorical) categorical) {
        return FitOptions{is_descent ? FitMethod::gradient_descent : FitMethod::lsqr,
                          ridge,
                          standard_errors,
                          std::move(target_name),
                          std::move(solver),
                          skip_incomplete,
                          std::move(categorical)};
      }));
  module.def("pca", run_pca);
  module.def("regress", run_regress);
}

}  // namespace prorata::python
