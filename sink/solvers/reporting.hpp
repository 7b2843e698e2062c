#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "prorata/analysis.hpp"

// What PCA and regression share in checking their options and in telling the user.
namespace prorata {

// Both throw InputError.
void require_valid(const SolverOptions& options);
void require_names(const SolverOptions& options, std::size_t columns);

std::string name_of_column(const SolverOptions& options, std::size_t column);
std::string list_names(std::span<const std::string> names);  // quoted, and only the first few

// An option as the caller spells it: "skip_incomplete", or "--skip-incomplete".
std::string spell(const SolverOptions& options, std::string name);

// The start of an error about `value` in that column and row, and about the `others` that have such values.
std::string describe_not_finite(const std::string& column, double value, std::size_t row,
                                std::span<const std::string> others);

// Passes a solver's iterations on to `options.observe`.
std::function<void(std::size_t iteration, double error)> observer_for(const SolverOptions& options, double tolerance);

}  // namespace prorata
