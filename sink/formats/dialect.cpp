#include "sink/formats/dialect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "base/text.hpp"
#include "sink/formats/number_text.hpp"

namespace prorata {
namespace {

std::string rejoined(const Record& record) {
  std::string text;
  for (const Cell& cell : record.cells) (text += &cell == record.cells.data() ? "" : ",") += cell.text;
  return text;
}

// Whether the commas between the cells of `record` could be part of one number instead.
bool may_be_one_number(const Record& record, char decimal) {
  const auto follows_comma_directly = [](const Cell& left, const Cell& right) {
    return left.text.end() + 1 == right.text.begin();
  };
  return std::ranges::adjacent_find(record.cells, std::not_fn(follows_comma_directly)) == record.cells.end() &&
         read_number(rejoined(record), decimal);
}

// Whether a zero, as in "3,05" or "-0,5", suggests one number: nobody lists 05 or -0 as a value.
bool has_telltale_zero(const Record& record) {
  const auto is_padded = [](const Cell& cell) {
    return cell.text.starts_with('0') && is_digits(cell.text.substr(1, 1));
  };
  return record.at(0) == "-0" || std::any_of(record.cells.begin() + 1, record.cells.end(), is_padded);
}

// The fraction of cells that are numbers, or none if no row is split. Skips the first half, which may hold titles.
std::optional<double> fitness(const std::vector<Record>& sample, char delimiter) {
  double numbers = 0;
  double filled = 0;
  bool is_split = false;
  for (const Record& record : std::span(sample).subspan(sample.size() / 2)) {
    is_split = is_split || (delimiter == '\t' ? record.filled() : record.cells.size()) > 1;  // a tab may only indent
    filled += real(record.filled());
    for (const Cell& cell : record.cells) {
      const bool may_be_two = delimiter == ',' && !cell.is_quoted && cell.text.find(' ') != std::string_view::npos;
      numbers += is_number(cell.text) && !may_be_two ? 1 : 0;
    }
  }
  return is_split ? std::optional(numbers / std::max(filled, 1.0)) : std::nullopt;
}

}  // namespace

char find_delimiter(std::string_view text, const ReadOptions& options) {
  char best = ',';
  double best_fitness = -1;
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    const std::optional<double> found = fitness(Records(text, candidate, options.skip_lines).sample(), candidate);
    if (!found || *found <= best_fitness) continue;
    best = candidate;
    best_fitness = *found;
  }
  if (best == ',' && options.decimal == ',' && text.find('"') == std::string_view::npos) return no_delimiter;
  return best;
}

void weigh_commas(std::span<const Record> rows, const Record* title, std::vector<std::string>& warnings) {
  const auto all_rows = [&](auto holds) { return std::ranges::all_of(rows, holds); };
  const auto split = std::ranges::find_if(rows, [](const Record& row) { return row.cells.size() > 1; });
  const bool may_be_decimal = all_rows([](const Record& row) { return may_be_one_number(row, ','); });
  const bool may_be_grouped = all_rows([](const Record& row) { return may_be_one_number(row, '.'); });
  if (split == rows.end() || (!may_be_decimal && !may_be_grouped)) return;

  constexpr std::size_t long_fraction = 6;
  const std::size_t width = split->cells.size();
  const bool is_doubtful = (may_be_grouped && width == 2) || title != nullptr ||
                           std::ranges::any_of(rows, has_telltale_zero) ||
                           !all_rows([&](const Record& row) { return row.cells.size() == width; }) ||
                           all_rows([](const Record& row) { return row.at(1).size() >= long_fraction; });
  std::vector<std::string> flags;
  if (may_be_decimal) flags.emplace_back("--decimal , if the comma marks decimals");
  if (may_be_grouped) flags.emplace_back("--delimiter none --decimal . if it groups thousands");
  if (is_doubtful) {
    split->refuse(0, fmt::format("{} may be one number or {}; give --delimiter , if it separates columns, or {}",
                                 quote(rejoined(*split)), width, join(flags, ", or ")));
  }
  warnings.push_back(
      fmt::format("reading {} as {} columns; give {}", quote(rejoined(*split)), width, join(flags, ", or ")));
}

void weigh_spaces(std::span<const Record> rows, std::vector<std::string>& warnings) {
  const auto whole = [](const Record& row) {
    return std::string_view(row.cells.front().text.begin(), row.cells.back().text.end());
  };
  if (rows.empty() || rows.front().cells.size() < 2 || !std::ranges::all_of(rows, is_number, whole)) return;
  warnings.push_back(fmt::format("reading {} as {} columns; give --delimiter none if the space groups thousands",
                                 quote(whole(rows.front())), rows.front().cells.size()));
}

std::optional<char> find_decimal(Records rows, char delimiter, std::span<const std::size_t> columns) {
  const bool expects_commas = delimiter == ';';
  if (!expects_commas && rows.rest().find(delimiter == ',' ? '"' : ',') == std::string_view::npos) return std::nullopt;
  std::optional<std::pair<Record, std::size_t>> doubtful;
  for (Record record; rows.next(record);) {
    for (const std::size_t column : columns) {
      const std::string_view text = record.at(column);
      if (text.find_first_of(".,") == std::string_view::npos) continue;
      const bool suits_point = read_number(text, '.').has_value();
      if (suits_point != read_number(text, ',').has_value()) return suits_point ? '.' : ',';
      if (suits_point && !doubtful && (expects_commas || text.find(',') != std::string_view::npos))
        doubtful.emplace(record, column);
    }
  }
  if (!doubtful) return std::nullopt;
  const auto& [record, column] = *doubtful;
  record.refuse(
      column, fmt::format("{} may have decimals or thousands, and no other cell tells; give --decimal . or --decimal ,",
                          quote(record.at(column))));
}

}  // namespace prorata
