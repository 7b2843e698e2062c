#include "sink/formats/columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/quotes.hpp"

namespace prorata {

std::size_t find_column(std::span<const std::string> names, const std::string& word, std::string_view flag) {
  // A name may be given with the quotes that it has in the file.
  for (const std::string& name : {word, without_quotes(word)}) {
    if (const auto found = std::ranges::find(names, name); found != names.end())
      return static_cast<std::size_t>(found - names.begin());
  }
  if (const auto found = std::ranges::find(names, lower_case(word), lower_case);
      std::ranges::count(names, lower_case(word), lower_case) == 1)
    return static_cast<std::size_t>(found - names.begin());
  constexpr std::size_t listed_max = 20;
  const std::optional<std::string> near = is_digits(word) || word.size() < 2 ? std::nullopt : nearest(word, names);
  std::vector<std::string> listed;
  for (const std::string& name : names.first(std::min(names.size(), listed_max))) listed.push_back(quote(name));
  if (names.size() > listed_max) listed.push_back("... " + quote(names.back()));
  throw InputError(
      fmt::format("{}: there is no column {}; {}", flag, quote(word),
                  near ? fmt::format("did you mean {}?", quote(*near)) : "the columns are " + join(listed)));
}

std::size_t find_by_name_or_number(std::span<const std::string> names, const std::string& word, std::string_view flag) {
  const double number = is_digits(word) && std::ranges::count(names, word) == 0 ? read_number(word).value_or(0) : 0;
  const bool is_by_number = number >= 1 && number <= real(names.size());
  return is_by_number ? static_cast<std::size_t>(number) - 1 : find_column(names, word, flag);
}

std::vector<std::size_t> without_dropped(std::vector<std::size_t> columns, std::span<const std::string> names,
                                         std::span<const std::string> drop) {
  for (const std::string& word : drop) std::erase(columns, find_by_name_or_number(names, word, "--drop"));
  return columns;
}

}  // namespace prorata
