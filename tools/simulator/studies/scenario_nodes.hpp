#pragma once

#include <filesystem>

#include "config/document.hpp"
#include "tools/simulator/studies/scenario.hpp"

namespace prorata::simulator {

std::size_t read_count(const Value& value, std::size_t least, std::size_t most);
double read_amount(const Value& value);  // from 0 to 1e12

// Fills in the groups, the nodes and the overlay, from `nodes` or `cluster`. Returns that cluster's `tolerate`.
std::optional<std::size_t> read_nodes(const Value& settings, const std::filesystem::path& path, Case& into);

}  // namespace prorata::simulator
