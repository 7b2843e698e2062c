#include "sink/solvers/reporting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace prorata {
namespace {

std::string list_quoted(std::span<const std::string> names, std::size_t most) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), quote);
  return join_some(quoted, most);
}

}  // namespace

void require_valid(const SolverOptions& options) {
  if (const double tolerance = options.tolerance.value_or(1); !(tolerance > 0) || tolerance > 1)
    throw InputError(fmt::format("{} is {}; give a number above 0, up to 1", spell(options, "tolerance"), tolerance));
  if (options.iterations_max == 0U) throw InputError(spell(options, "iterations") + " is 0; give 1 or more");
}

void require_names(const SolverOptions& options, std::size_t columns) {
  if (options.names.empty() || options.names.size() == columns) return;
  throw InputError(fmt::format("there are {} for {}; give one for each", format_count(options.names.size(), "name"),
                               format_count(columns, "column")));
}

std::string name_of_column(const SolverOptions& options, std::size_t column) {
  return options.names.empty() ? std::to_string(column + options.first_number) : options.names[column];
}

std::string list_names(std::span<const std::string> names) { return list_quoted(names, 10); }

std::string spell(const SolverOptions& options, std::string name) {
  if (!options.names_flags) return name;
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

std::string describe_not_finite(const std::string& column, double value, std::size_t row,
                                std::span<const std::string> others) {
  return fmt::format("column {} is {} in row {} of the data{}", quote(column),
                     std::isnan(value) ? std::abs(value) : value, row,
                     others.empty() ? "" : ", and there is nan or inf in " + list_quoted(others, 100) + " too");
}

std::function<void(std::size_t, double)> observer_for(const SolverOptions& options, double tolerance) {
  if (!options.observe) return nullptr;
  return [&options, tolerance](std::size_t iteration, double error) {
    const double fraction = error <= tolerance ? 1 : std::max(0.0, std::log(error) / std::log(tolerance));
    options.observe({.number = iteration, .error = error, .fraction = fraction});
  };
}

}  // namespace prorata
