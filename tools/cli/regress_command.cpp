#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "sink/formats/delimited.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/solvers/regression.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"

namespace prorata::cli {
namespace {

using monitor::Json;

Regression prepare(const Options& options, std::vector<std::string>& warnings) {
  const Array table = load_observations(options.left, options.reading);
  warnings = table.warnings;
  std::optional<Regression> regression;
  try {
    regression.emplace(table, options.target, options.reading.skip_incomplete);
  } catch (const InputError& error) {
    require_inputs_unchanged();
    throw InputError(fmt::format("{}: {}", describe_input(options.left), error.what()));
  }
  require_inputs_unchanged();
  return *regression;
}

Fit run(const Regression& regression, const Options& options) {
  Client client = connect_or_start(options);
  Interactive interactive(client);
  return regression.fit(client,
                        {.method = options.method == "gd" ? Method::gradient_descent : Method::lsqr,
                         .tolerance = options.tolerance,
                         .iterations_max = options.iterations,
                         .observe = [&](std::size_t iteration, double gradient) {
                           interactive.report(fmt::format("iteration {}, gradient {:.1e}", iteration, gradient));
                         }});
}

std::vector<std::pair<std::string, double>> terms_of(const Fit& fit) {
  std::vector<std::pair<std::string, double>> terms{{"(intercept)", fit.intercept}};
  terms.insert(terms.end(), fit.coefficients.begin(), fit.coefficients.end());
  return terms;
}

void save(const Fit& fit, Output& output) {
  const auto terms = terms_of(fit);
  if (output.format == Format::csv || output.format == Format::tsv) {
    const char delimiter = output.format == Format::csv ? ',' : '\t';
    std::string text = fmt::format("term{}coefficient\n", delimiter);
    for (const auto& [name, value] : terms) {
      append_number((text += text_cell(name)) += delimiter, value);
      text += '\n';
    }
    output.file.write(text);
  } else {
    const Matrix values = allocate_matrix(Precision::float64, terms.size(), 1);
    for (std::size_t term = 0; term < terms.size(); ++term) values.elements<double>()[term] = terms[term].second;
    write_matrix(output.file, output.format, values.view(), {terms.size()});
  }
  output.file.commit();
}

void print_as_json(const Fit& fit, const std::string& method, const std::vector<std::string>& warnings) {
  Json coefficients = Json::object();
  for (const auto& [name, value] : fit.coefficients) coefficients[name] = value;
  print_json({{"intercept", fit.intercept},
              {"coefficients", coefficients},
              {"r_squared", fit.r_squared ? Json(*fit.r_squared) : Json()},
              {"iterations", fit.iterations},
              {"converged", fit.has_converged},
              {"gradient", fit.gradient},
              {"method", method},
              {"rows", fit.rows},
              {"products", fit.products},
              {"seconds", fit.seconds},
              {"warnings", warnings}});
}

void print_as_table(const Fit& fit, const std::string& method) {
  std::vector<Row> rows{{"term", "coefficient"}};
  for (const auto& [name, value] : terms_of(fit)) rows.push_back({printable(name), fmt::format("{:#.9g}", value)});
  fmt::print("{}\nR² {} on {}; {} {} after {}, in {}\n", format_table("<>", rows),
             fit.r_squared ? fmt::format("{:.6f}", *fit.r_squared) : "undefined", format_count(fit.rows, "row"), method,
             fit.has_converged ? "converged" : "has NOT CONVERGED", format_count(fit.iterations, "iteration"),
             format_seconds(fit.seconds));
}

}  // namespace

void regress(const Options& options) {
  require_file(options.left, "DATA");
  require_one_place_to_run(options);
  require_other_file(options.output, options.left);
  std::optional<Output> output;
  if (!options.output.empty()) output.emplace(options.output);
  std::vector<std::string> warnings;
  const Fit fit = run(prepare(options, warnings), options);
  throw_if_interrupted();
  if (output) save(fit, *output);
  if (options.json) {
    warnings.insert(warnings.end(), fit.warnings.begin(), fit.warnings.end());
    print_as_json(fit, options.method, warnings);
  } else {
    print_as_table(fit, options.method);
  }
  warn(fit.warnings);
}

}  // namespace prorata::cli
