#include "sink/formats/row_numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.hpp"
#include "compute/kernels/elements.hpp"

namespace prorata {
namespace {

constexpr std::size_t named_rows_min = 3;    // with fewer, distinct integers are no sign of anything
constexpr std::size_t unnamed_rows_min = 5;  // with fewer, a count 1, 2, 3 under another heading may be chance

// In lower case and without ASCII punctuation, so that "Row No." is "rowno" and "#" is empty.
std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters,
                [](char letter) { return std::string_view(" ._-#/:").find(letter) != std::string_view::npos; });
  return letters;
}

bool is_identifier_heading(std::string_view name) {
  constexpr auto headings = std::to_array<std::string_view>(
      {"",    "id",    "idx",       "index",  "no",    "nr",   "num", "number",      "n°",   "nº",     "№",
       "row", "rowid", "rownumber", "rownum", "rowno", "sno",  "sn",  "serial",      "slno", "srno",   "seq",
       "key", "obs",   "record",    "level0", "lfdnr", "case", "uid", "observation", "line", "subject"});
  const std::string lower = lower_case(name);
  return std::ranges::count(headings, letters_of(name)) > 0 || is_row_names_heading(name) || lower.ends_with("_id") ||
         lower.ends_with(" id") || lower.ends_with(".id") || name.ends_with("Id");
}

// Quantities that often go up in steps of one. A capital X is not among them: it is R's name for an unnamed index.
bool is_quantity_heading(std::string_view name) {
  constexpr auto headings = std::to_array<std::string_view>(
      {"t", "time", "trend", "step", "period", "hour", "day", "week", "month", "quarter", "year", "age", "dose"});
  return name == "x" || std::ranges::count(headings, letters_of(name)) > 0;
}

bool counts_rows(const MatrixView& table, std::size_t column) {
  const double first = element_at(table, 0, column);
  for (std::size_t row = 1; row < table.rows; ++row) {
    if (element_at(table, row, column) != first + real(row)) return false;
  }
  return first == 0 || first == 1;
}

bool has_distinct_integers(const MatrixView& table, std::size_t column) {
  std::vector<double> values;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const double value = values.emplace_back(element_at(table, row, column));
    if (value != std::floor(value)) return false;
  }
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

}  // namespace

bool is_row_names_heading(std::string_view name) {
  const std::string letters = letters_of(name);
  return letters == "rownames" || letters == "rowname";
}

void warn_of_row_numbers(Array& table) {
  const MatrixView& view = table.view;
  if (view.columns < 2 || view.rows < named_rows_min) return;
  for (std::size_t column = 0; column < view.columns; ++column) {
    const std::string name = table.name_of_column(column);
    const bool numbers_rows = is_identifier_heading(name) ? has_distinct_integers(view, column)
                                                          : column == 0 && view.rows >= unnamed_rows_min &&
                                                                !is_quantity_heading(name) && counts_rows(view, column);
    if (!numbers_rows) continue;
    table.warnings.push_back(
        fmt::format("reading column {0} as data, though it seems to number the rows; give --drop {0} to leave it out, "
                    "or --index-column no if it is data",
                    quote(name)));
  }
}

}  // namespace prorata
