#include "sink/formats/totals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.hpp"
#include "compute/kernels/elements.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/quotes.hpp"

namespace prorata {
namespace {

// A total is computed from unrounded values and then rounded, so it agrees only roughly with the cells that were saved.
// A label is evidence in itself, and allows a wider margin.
constexpr double labelled_margin = 1e-2;
constexpr double unlabelled_margin = 1e-3;

struct Tally {
  double count = 0;
  double sum = 0;
  double least = infinity;
  double most = -infinity;

  void add(double value) {
    if (!std::isfinite(value)) return;
    ++count;
    sum += value;
    least = std::min(least, value);
    most = std::max(most, value);
  }

  [[nodiscard]] bool has_sum(double value, double margin) const {
    return count >= 2 && std::abs(value - sum) <= margin * std::abs(sum);
  }

  [[nodiscard]] bool has_mean(double value, double margin) const {
    return count >= 2 && std::abs(value - (sum / count)) <= margin * (most - least);
  }
};

std::span<const double> row_of(const Matrix& table, std::size_t row) {
  return {table.elements<double>() + (row * table.columns), table.columns};
}

struct Tallies {
  explicit Tallies(std::size_t count) : columns(count) {}

  void add(std::span<const double> row) {
    for (std::size_t column = 0; column < row.size(); ++column) columns[column].add(row[column]);
  }

  // The number of columns whose sum `row` holds. Zeros here, like constant columns in are_means(), prove nothing.
  [[nodiscard]] std::size_t sums_in(std::span<const double> row, double margin) const {
    std::size_t count = 0;
    for (std::size_t at = 0; at < row.size(); ++at)
      count += row[at] != 0 && columns[at].has_sum(row[at], margin) ? 1U : 0U;
    return count;
  }

  [[nodiscard]] bool are_means(std::span<const double> row, double margin, std::size_t varying_min) const {
    std::size_t varying = 0;
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (columns[at].least == columns[at].most) continue;
      if (!columns[at].has_mean(row[at], margin)) return false;
      ++varying;
    }
    return varying >= varying_min;
  }

  std::vector<Tally> columns;
};

// Sets `adds_up` in `labelled`, against all the other rows and, for a subtotal, those since the last labelled row.
// Half of the columns are enough, since a row of totals often has a rate or a year too.
void check_arithmetic(const Matrix& table, std::span<SummaryRow> labelled) {
  const std::size_t half = (table.columns + 1) / 2;
  Tallies all(table.columns);
  Tallies group(table.columns);
  auto next = labelled.begin();
  for (std::size_t row = 0; row < table.rows; ++row) {
    if (next != labelled.end() && next->row == row) {
      (next++)->adds_up = group.sums_in(row_of(table, row), labelled_margin) >= half;
      group = Tallies(table.columns);
      continue;
    }
    all.add(row_of(table, row));
    group.add(row_of(table, row));
  }
  for (SummaryRow& summary : labelled) {
    const std::span<const double> values = row_of(table, summary.row);
    const bool is_at_foot = summary.row + labelled.size() >= table.rows;
    summary.adds_up = summary.adds_up || all.sums_in(values, labelled_margin) >= half ||
                      (is_at_foot && all.are_means(values, labelled_margin, 1));
  }
}

// Whether the last row holds sums or means. One column need not sum up, since it may number the rows.
bool ends_with_totals(const Matrix& table) {
  if (table.rows < (table.columns == 1 ? 6U : 4U)) return false;
  Tallies above(table.columns);
  for (std::size_t row = 0; row + 1 < table.rows; ++row) above.add(row_of(table, row));
  const std::span<const double> last = row_of(table, table.rows - 1);
  const std::size_t needed = table.columns <= 2 ? table.columns : table.columns - 1;
  return above.sums_in(last, unlabelled_margin) >= needed || above.are_means(last, unlabelled_margin, 2);
}

// Whether `column` is the sum or the mean of `count` columns from `first` on, in every row.
bool is_total_of(const MatrixView& table, std::size_t column, std::size_t first, std::size_t count, double margin) {
  bool is_sum = true;
  bool is_mean = true;
  bool varies = false;
  for (std::size_t row = 0; row < table.rows && (is_sum || is_mean); ++row) {
    Tally tally;
    for (std::size_t part = first; part < first + count; ++part) tally.add(element_at(table, row, part));
    const double value = element_at(table, row, column);
    is_sum = is_sum && tally.has_sum(value, margin);
    is_mean = is_mean && tally.has_mean(value, margin);
    varies = varies || value != element_at(table, 0, column);
  }
  return varies && (is_sum || is_mean);
}

// A total follows its parts, or else leads them. Other columns, such as a target, may lie beyond the parts.
bool is_total_of_neighbours(const MatrixView& table, std::size_t column) {
  constexpr std::size_t parts_tried_max = 64;
  for (std::size_t count = 2; count <= parts_tried_max; ++count) {
    if (count <= column && is_total_of(table, column, column - count, count, labelled_margin)) return true;
    if (column + count < table.columns && is_total_of(table, column, column + 1, count, labelled_margin)) return true;
  }
  return column + 1 == table.columns && is_total_of(table, column, 0, column, labelled_margin);
}

}  // namespace

bool is_summary_label(std::string_view cell) {
  constexpr std::size_t label_bytes_max = 48;
  if (cell.empty() || cell.size() > label_bytes_max) return false;
  constexpr auto totals = std::to_array<std::string_view>(
      {"total", "totals",     "subtotal", "sum",     "sums",  "summe", "gesamt", "insgesamt",
       "somme", "totale",     "totaal",   "suma",    "soma",  "mean",  "means",  "average",
       "avg",   "mittelwert", "moyenne",  "overall", "Итого", "合计",  "合計",   "Σ"});
  constexpr auto statistics =
      std::to_array<std::string_view>({"all", "median", "std", "sd", "stdev", "min", "max", "count"});
  const std::string label = lower_case(closing_quote_for(cell).empty() ? cell : without_quotes(std::string(cell)));
  constexpr std::string_view separators = " _-:.*()";
  const std::string_view words = std::string_view(label).substr(0, label.find_last_not_of(separators) + 1);
  const std::string_view first = words.substr(0, words.find_first_of(separators));
  const std::string_view last = words.substr(words.find_last_of(separators) + 1);
  return std::ranges::count(totals, first) + std::ranges::count(totals, last) + std::ranges::count(statistics, words) >
         0;
}

std::vector<SummaryRow> find_summary_rows(const Matrix& table, std::vector<SummaryRow> labelled,
                                          std::size_t last_line) {
  if (table.columns == 0) return {};
  if (!labelled.empty()) check_arithmetic(table, labelled);
  std::size_t foot = table.rows;  // the first of the labelled rows that end the table
  for (auto summary = labelled.rbegin(); summary != labelled.rend() && summary->row + 1 == foot; ++summary) --foot;
  // If most rows have a summary label, the table is one of statistics, and those rows are its data.
  const bool has_data = 2 * labelled.size() <= table.rows;
  std::erase_if(labelled, [&](const SummaryRow& summary) {
    const bool is_at_edge = has_data && (summary.row == 0 || summary.row >= foot);
    return !summary.adds_up && !is_at_edge;
  });
  if (foot == table.rows && ends_with_totals(table))
    labelled.push_back({.row = table.rows - 1, .line = last_line, .adds_up = true});
  return labelled;
}

void warn_of_total_columns(Array& table) {
  const MatrixView& view = table.view;
  if (view.rows < 3 || view.columns < 3) return;
  for (std::size_t column = 0; column < view.columns; ++column) {
    const std::string name = table.name_of_column(column);
    const bool is_total = is_summary_label(name) ? is_total_of_neighbours(view, column)
                                                 : column + 1 == view.columns && is_digits(name) && view.rows > 3 &&
                                                       is_total_of(view, column, 0, column, unlabelled_margin);
    if (!is_total) continue;
    table.warnings.push_back(
        fmt::format("reading column {0} as data, though it is the total or the mean of other columns; give --drop {0} "
                    "to leave it out",
                    quote(name)));
  }
}

}  // namespace prorata
