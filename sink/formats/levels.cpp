#include "sink/formats/levels.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/table_form.hpp"

namespace prorata {

double Levels::code_of(const Cell& cell) {
  auto found = codes_.find(cell.text);
  if (found == codes_.end()) {
    found = codes_.emplace(cell.text, names_.size()).first;
    names_.push_back(name_in(cell));
  }
  return real(found->second);
}

std::vector<std::string> Levels::sort(const Matrix& codes, std::size_t column, char decimal) const {
  const auto value_of = [&](const std::string& name) { return read_number(name, decimal).value_or(infinity); };
  const bool are_numbers =
      std::ranges::all_of(names_, [&](const std::string& name) { return std::isfinite(value_of(name)); });
  std::map<std::pair<double, std::string>, std::vector<std::size_t>> order;  // the codes of each level
  for (std::size_t code = 0; code < names_.size(); ++code)
    order[are_numbers ? std::pair(value_of(names_[code]), std::string()) : std::pair(0.0, names_[code])].push_back(
        code);

  std::vector<std::string> sorted;
  std::vector<double> places(names_.size());
  for (const auto& [key, of_level] : order) {
    for (const std::size_t code : of_level) places[code] = real(sorted.size());
    sorted.push_back(names_[of_level.front()]);
  }
  for (std::size_t row = 0; row < codes.rows; ++row) {
    double& entry = codes.elements<double>()[(row * codes.columns) + column];
    if (!std::isnan(entry)) entry = places[static_cast<std::size_t>(entry)];
  }
  return sorted;
}

}  // namespace prorata
