#include "sink/formats/missing_banner.hpp"

#include <fmt/format.h>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/records.hpp"

namespace prorata {
namespace {

constexpr double chance_entries_max = 5;

bool has_matrix_market_extension(std::string_view file_name) {
  std::string name = lower_case(file_name);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return name.ends_with(".mtx") || name.ends_with(".mm");
}

// -1 if the cell is not a whole number.
double whole_at(const Record& record, std::size_t column) {
  return is_digits(record.at(column)) ? read_number(record.at(column)).value_or(-1) : -1;
}

struct Entries {
  double count = 0;
  std::size_t width = 0;  // 1 for an array's values, 2 for a pattern's positions, 3 for positions with values
  bool are_integers = true;
};

// None unless every record is an entry of the same kind, within `rows` and `columns`.
std::optional<Entries> scan_entries(Records records, double rows, double columns) {
  Entries entries;
  for (Record record; records.next(record); ++entries.count) {
    if (entries.width == 0) entries.width = record.cells.size();
    if (record.cells.size() != entries.width || entries.width > 3 || !is_number(record.cells.back().text))
      return std::nullopt;
    const auto is_index = [&](std::size_t column, double most) {
      return whole_at(record, column) >= 1 && whole_at(record, column) <= most;
    };
    if (entries.width > 1 && !(is_index(0, rows) && is_index(1, columns))) return std::nullopt;
    if (record.cells.back().text.find_first_of(".eE") != std::string_view::npos) entries.are_integers = false;
  }
  return entries.count > 0 ? std::optional(entries) : std::nullopt;
}

std::string advice(const Entries& entries) {
  return fmt::format(
      "this looks like Matrix Market without its banner; put '%%MatrixMarket matrix {} {} general' above the size line "
      "('symmetric' in place of 'general' if it holds one triangle), or give --delimiter space if it is a table",
      entries.width == 1 ? "array" : "coordinate", entries.width == 2 ? "pattern" : "real");
}

}  // namespace

std::optional<std::string> check_for_missing_banner(std::string_view text, std::string_view file_name) {
  Records records(text, ' ');
  Record size;
  if (!records.next(size)) return std::nullopt;
  if (lower_case(size.at(0)).starts_with("matrix") && !records.next(size)) return std::nullopt;  // a damaged banner
  const double rows = whole_at(size, 0);
  const double columns = whole_at(size, 1);
  if (rows < 0 || columns < 0 || size.cells.size() > 3) return std::nullopt;

  // The extension is evidence enough to catch a file that is also truncated, or has lost its size line too.
  const bool is_named = has_matrix_market_extension(file_name);
  const std::optional<Entries> entries =
      is_named ? scan_entries(records, infinity, infinity) : scan_entries(records, rows, columns);
  if (!entries || (entries->width == 1) != (size.cells.size() == 2)) return std::nullopt;
  const bool is_triangle = rows == columns && entries->count == rows * (rows + 1) / 2;
  const bool count_agrees =
      entries->width == 1 ? entries->count == rows * columns || is_triangle : entries->count == whole_at(size, 2);
  if (!is_named && !count_agrees) return std::nullopt;
  if (!is_named && entries->width == 3 && entries->are_integers && entries->count <= chance_entries_max)
    return "reading it as a table, though " + advice(*entries);
  size.refuse(0, advice(*entries));
}

}  // namespace prorata
