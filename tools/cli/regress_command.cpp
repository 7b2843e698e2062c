#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "config/units.hpp"
#include "sink/formats/columns.hpp"
#include "sink/formats/delimited.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/solvers/regression.hpp"
#include "sink/solvers/summary.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"
#include "tools/cli/solving.hpp"

namespace prorata::cli {
namespace {

using monitor::Json;

// One `prorata regress`, up to the fit.
class Fitting {
 public:
  // The warnings of reading the file go to `warnings`.
  Fitting(const Options& options, std::vector<std::string>& warnings)
      : options_(options),
        warnings_(warnings),
        fit_{.method = options.method == "gd" ? FitMethod::gradient_descent : FitMethod::lsqr,
             .ridge = options.ridge,
             .solver = solver_options(options, interactive_, "gradient")} {
    try {
      if (!options.standard_errors.empty()) fit_.standard_errors = parse_flag(options.standard_errors);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--standard-errors: {}", error.what()));
    }
  }

  Fit run() { return is_stored(options_.left) ? fit_stored() : fit_table(); }

 private:
  Array load(const std::string& path, std::optional<std::vector<std::string>> categorical) {
    ReadOptions reading = options_for(options_.reading);
    reading.is_for_fit = true;
    reading.categorical = std::move(categorical);
    const Array array = load_operand(path, reading);
    warnings_ = array.warnings;
    return dense_operand(path, array, options_.reading, "");
  }

  Fit fit_table() {
    const Regression regression = [&] {
      const Array table = load(options_.left, options_.categorical);
      try {
        Regression prepared = prepare(table);
        require_inputs_unchanged();
        return prepared;
      } catch (const InputError& error) {
        require_inputs_unchanged();
        throw InputError(fmt::format("{}: {}", describe_input(options_.left), error.what()));
      }
    }();
    Client& client = client_.emplace(connect_or_start(options_));
    interactive_.emplace(client);
    return regression.fit(client);
  }

  Regression prepare(const Array& table) {
    if (table.view.rows == 0) throw InputError("it has no rows to fit; check what wrote it");
    std::vector<std::string>& names = fit_.solver.names;
    for (std::size_t column = 0; column < table.view.columns; ++column) names.push_back(table.name_of_column(column));
    const std::size_t target = find_column(names, options_.target, "--target");
    if (names.size() == 1) {
      throw InputError(fmt::format(
          "no column is left to explain {} with; check --drop and --delimiter, or give --index-column no if "
          "the first column is data",
          quote(options_.target)));
    }
    fit_.target_name = names[target];
    fit_.skip_incomplete = options_.reading.skip_incomplete;
    fit_.categorical = table.levels;
    for (std::size_t at = 0; table.levels.empty() && at < options_.categorical.size(); ++at)  // in a file of numbers
      fit_.categorical[find_column(names, options_.categorical[at], "--categorical")] = {};
    if (fit_.categorical.contains(target))
      throw InputError(fmt::format("--categorical: {} is the target, which must be numbers; save it as 0 and 1",
                                   quote(names[target])));
    return {table.view, columns_of(table.view, target, 1), fit_, target};
  }

  Fit fit_stored() {
    require_file(options_.target, "--target");
    Client& client = client_.emplace(Client::connect(options_.cluster_file()));
    fit_.skip_incomplete = options_.reading.skip_incomplete;
    if (!options_.categorical.empty())
      throw InputError("--categorical is for a file, and a stored matrix has only numbers; store indicators instead");
    Array target;
    try {
      target = load(options_.target, std::nullopt);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--target, which for a stored matrix is a file: {}", error.what()));
    }
    const MatrixView y = target.view.rows == 1 ? target.view.transposed() : target.view;
    if (y.columns > 1) {
      throw InputError(fmt::format("{}: it has {}, and the target is one; --drop the others",
                                   describe_input(options_.target), format_count(y.columns, "column")));
    }
    fit_.target_name =
        target.names.size() == 1 && !is_digits(target.names.front()) ? target.names.front() : options_.target;
    interactive_.emplace(client);
    Fit fit;
    run_on_unchanged_inputs([&] {
      retry_if_replaced([&] { fit = prorata::regress(client, client.open(bare_name(options_.left)), y, fit_); });
    });
    return fit;
  }

  const Options& options_;
  std::vector<std::string>& warnings_;
  std::optional<Client> client_;
  std::optional<Interactive> interactive_;
  FitOptions fit_;
};

std::vector<FitTerm> terms_of(const Fit& fit) {
  std::vector<FitTerm> terms{fit.intercept};
  terms.insert(terms.end(), fit.terms.begin(), fit.terms.end());
  return terms;
}

void save(const Fit& fit, Output& output) {
  const std::vector<FitTerm> terms = terms_of(fit);
  if (output.format == Format::csv || output.format == Format::tsv) {
    const char delimiter = output.format == Format::csv ? ',' : '\t';
    std::string text = fmt::format("term{}coefficient\n", delimiter);
    for (const FitTerm& term : terms) {
      append_number((text += text_cell(term.name)) += delimiter, term.coefficient);
      text += '\n';
    }
    output.file.write(text);
  } else {
    const Matrix values = allocate_matrix(Precision::float64, terms.size(), 1);
    std::ranges::transform(terms, values.elements<double>(), &FitTerm::coefficient);
    write_matrix(output.file, output.format, values.view(), {terms.size()});
  }
  output.file.commit();
}

// JSON has null for a number that is not finite.
Json json_of(const Fit& fit, const Options& options) {
  const auto by_name = [&](double FitTerm::* field) {
    Json values = Json::object();
    auto& entries = values.get_ref<Json::object_t&>();  // the names differ, and a search for each would take long
    for (const FitTerm& term : fit.terms) entries.emplace_back(term.name, term.*field);
    return values;
  };
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  return {{"intercept", fit.intercept.coefficient},
          {"coefficients", by_name(&FitTerm::coefficient)},
          {"intercept_standard_error", fit.intercept.standard_error},
          {"standard_errors", by_name(&FitTerm::standard_error)},
          {"intercept_t_value", fit.intercept.t},
          {"t_values", by_name(&FitTerm::t)},
          {"intercept_p_value", fit.intercept.p},
          {"p_values", by_name(&FitTerm::p)},
          {"standard_errors_note", fit.standard_errors_note.empty() ? Json() : Json(fit.standard_errors_note)},
          {"residual_degrees_of_freedom", or_null(fit.residual_degrees_of_freedom)},
          {"residual_standard_error", or_null(fit.residual_standard_error)},
          {"r_squared", or_null(fit.r_squared)},
          {"ridge", options.ridge},
          {"gradient", fit.gradient},
          {"method", options.method},
          {"rows", fit.rows}};
}

}  // namespace

void regress(const Options& options) {
  require_one_place_to_run(options);
  require_other_file(options.output, is_stored(options.left) ? options.target : options.left);
  std::optional<Output> output;
  if (!options.output.empty()) output.emplace(options.output);
  std::vector<std::string> warnings;
  const Fit fit = Fitting(options, warnings).run();
  throw_if_interrupted();
  if (output) save(fit, *output);
  if (options.json) {
    print_with_report(json_of(fit, options), fit.report, warnings);
  } else {
    fmt::print("{}", format_summary(summary_of(fit, options.method)));
  }
  warn(fit.report.warnings);
}

}  // namespace prorata::cli
