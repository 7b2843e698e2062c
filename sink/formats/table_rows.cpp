#include "sink/formats/table_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "sink/formats/levels.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/row_numbers.hpp"
#include "sink/formats/totals.hpp"

namespace prorata {
namespace {

constexpr std::size_t listed_max = 100;  // columns or lines in one message; the rest are counted

// Converts records to rows of numbers, and words the error for a cell that cannot be read.
class RowReader {
 public:
  RowReader(const Records& rows, const TableForm& form, char decimal, const ReadOptions& options,
            TableProgress& progress)
      : rows_(rows), form_(form), decimal_(decimal), options_(options), progress_(progress) {
    for (std::size_t column = form.margin; column < form.names.size(); ++column) {
      if (!std::ranges::binary_search(form.columns, column) || form.categorical.contains(column))
        label_columns_.push_back(column);
    }
  }

  // Returns false for a row that is to be skipped.
  bool read(const Record& record, double* out) {
    if (progress_.first_line == 0) progress_.first_line = record.line;
    require_blank_margins(record);
    if (record.cells.size() < form_.names.size()) return skip_short_row(record);
    for (const std::size_t column : form_.columns) {
      const std::string_view text = record.cells[column].text;
      const bool is_level = form_.categorical.contains(column);
      std::optional<double> value = is_level ? std::nullopt : read_number(text, decimal_);
      if (!value || !options_.missing.empty()) {
        const bool is_gap = is_gap_in(column, text);
        if (is_gap && options_.skip_incomplete) return skip_incomplete();
        if (is_gap) value = options_.fill;
        if (is_level) value = code_of(column, record.cells[column], is_gap);
      }
      if (!value && is_dropped_summary(record)) return false;
      if (!value) record.refuse(column, explain_cell(record, column) + other_faults(record, column));
      if (is_rounded_integer(text, value.value_or(0))) ++progress_.rounded;
      *out++ = value.value_or(0);
    }
    return true;
  }

  // The record's label, such as "Total", in a column that is not data; or empty.
  [[nodiscard]] std::string_view summary_label(const Record& record) const {
    for (const std::size_t column : label_columns_) {
      if (is_summary_label(record.at(column))) return record.at(column);
    }
    return "";
  }

  // Sorts the levels of the categorical columns into `array`, whose entries are those of `matrix`.
  void add_levels(const Matrix& matrix, Array& array) {
    for (std::size_t at = 0; at < form_.columns.size(); ++at) {
      if (form_.categorical.contains(form_.columns[at]))
        array.levels[at] = levels_[form_.columns[at]].sort(matrix, at, decimal_);
    }
  }

  std::vector<SummaryRow> dropped;

 private:
  bool skip_short_row(const Record& record) {
    if (options_.skip_incomplete) return skip_incomplete();
    if (!is_dropped_summary(record)) refuse_ragged(record, record.cells.size(), "--skip-incomplete");
    return false;
  }

  // Among words, "None" is more likely an answer than the lack of one, and "nan" is how Python writes that lack.
  [[nodiscard]] bool is_gap_in(std::size_t column, std::string_view text) const {
    if (!form_.categorical.contains(column)) return is_missing(text, options_);
    if (text == "None") return std::ranges::count(options_.missing, text) > 0;
    return is_missing(text, options_) || text == "nan" || text == "NaN";
  }

  // With --fill, the missing values of a categorical column are a level by that name.
  std::optional<double> code_of(std::size_t column, const Cell& cell, bool is_gap) {
    if (!is_gap) return levels_[column].code_of(cell);
    if (!options_.fill || std::isnan(*options_.fill)) return options_.fill;
    const std::string name = fmt::format("{}", *options_.fill);
    return levels_[column].code_of({.text = name});
  }

  bool skip_incomplete() {
    ++progress_.incomplete;
    return false;
  }

  // As summary_label(), but in an unreadable row the label may also be in a first column of numbers, such as years.
  [[nodiscard]] std::string_view label_of_unreadable(const Record& record) const {
    const std::string_view first = record.at(form_.margin);
    return is_summary_label(first) && record.line != progress_.first_line ? first : summary_label(record);
  }

  bool is_dropped_summary(const Record& record) {
    const std::string_view label = label_of_unreadable(record);
    if (label.empty() || options_.total_rows != TotalRows::drop) return false;
    dropped.push_back({.line = record.line, .label = std::string(label)});
    return true;
  }

  [[nodiscard]] std::string advice_on_summary(const Record& record) const {
    const std::string_view label = label_of_unreadable(record);
    return label.empty() ? "" : fmt::format(", or --total-rows drop to leave out the row {}", quote(label));
  }

  void require_blank_margins(const Record& record) const {
    for (std::size_t column = 0; column < form_.margin; ++column) {
      if (!record.at(column).empty()) record.refuse(column, "the rows above are blank here; mend this one");
    }
    for (std::size_t column = form_.names.size(); column < record.cells.size(); ++column) {
      if (!record.at(column).empty())
        refuse_ragged(record, form_.names.size(), "--index-column yes if the first is an index");
    }
  }

  [[noreturn]] void refuse_ragged(const Record& record, std::size_t column, std::string_view flag) const {
    record.refuse(column,
                  fmt::format("this row has {} and {} has {}; mend it, or give {}, --delimiter or --skip-lines{}",
                              format_count(record.cells.size(), "cell"),
                              form_.has_header ? "the header" : fmt::format("line {}", progress_.first_line),
                              form_.names.size(), flag, advice_on_summary(record)));
  }

  [[nodiscard]] std::string name_of(std::size_t column) const {
    return form_.has_header ? quote(form_.names[column]) : form_.names[column];
  }

  [[nodiscard]] std::string explain_cell(const Record& record, std::size_t column) const {
    const std::string_view text = record.at(column);
    const std::string name = name_of(column);
    const std::string subject = (text.empty() ? "the cell" : quote(text)) + (form_.has_header ? " under " + name : "");
    std::string otherwise = advice_on_summary(record);
    if (record.line == progress_.first_line)
      otherwise += form_.has_header ? ", or --skip-lines if a title is above it"
                                    : ", or --header yes if this line names the columns";
    if (is_gap_in(column, text)) {
      return fmt::format("{} is {}; give --fill NUMBER, --skip-incomplete or --drop {}{}", subject,
                         text.empty() ? "blank" : "a missing value", name, otherwise);
    }
    if (is_beyond_range(text)) {
      return fmt::format("{} is {}; rescale the column, write inf, or give --drop {}", subject, beyond_range, name);
    }
    if (is_accounting_negative(text)) {
      return fmt::format(
          "{} may be a negative number as accounts write it; save it with a minus sign in front, or give --drop {}{}",
          subject, name, otherwise);
    }
    if (is_number(text)) {
      return fmt::format("{} does not suit the decimal mark '{}'; use one mark throughout, or give --decimal", subject,
                         decimal_);
    }
    return fmt::format(
        "{} is not a number; mend it, or give {}--drop {} to leave the column out, --missing {} if it stands for a "
        "missing value{}",
        subject, options_.categorical ? fmt::format("--categorical {} to fit each of its values, ", name) : "", name,
        quote(text), otherwise);
  }

  // Reads on from `record` to the end, so that the user need not find the bad columns one run at a time.
  [[nodiscard]] std::string other_faults(Record record, std::size_t first_bad) const {
    std::map<std::size_t, std::string> faults;
    Records rest = rows_;
    do {
      for (const std::size_t column : form_.columns) {
        if (column == first_bad || column >= record.cells.size() || faults.contains(column)) continue;
        const std::string_view text = record.at(column);
        const bool is_bad = is_gap_in(column, text)
                                ? !options_.fill && !options_.skip_incomplete
                                : !form_.categorical.contains(column) && !read_number(text, decimal_);
        if (!is_bad) continue;
        faults[column] =
            fmt::format("{} ({} on line {})", name_of(column), text.empty() ? "blank" : quote(text), record.line);
      }
    } while (rest.next(record));
    if (faults.empty()) return "";
    std::vector<std::string> places;
    std::vector<std::string> flags{"--drop " + name_of(first_bad)};
    for (const auto& [column, place] : faults) {
      places.push_back(place);
      flags.push_back("--drop " + name_of(column));
    }
    return fmt::format(". {} cannot be read either: {}. To leave them all out, give {}",
                       format_count(faults.size(), "other column"), join_some(places, listed_max),
                       join_some(flags, listed_max, " "));
  }

  const Records& rows_;  // positioned after the record that is being read
  const TableForm& form_;
  char decimal_;
  const ReadOptions& options_;
  TableProgress& progress_;
  std::vector<std::size_t> label_columns_;  // the index, and the columns that are dropped or categorical
  std::map<std::size_t, Levels> levels_;
};

std::string describe(std::span<const SummaryRow> summaries) {
  std::vector<std::string> lines;
  for (const SummaryRow& summary : summaries)
    lines.push_back(
        fmt::format("line {}{}", summary.line, summary.label.empty() ? "" : " (" + quote(summary.label) + ")"));
  return join_some(lines, listed_max);
}

// `summaries` are in the order of their rows.
void remove_rows(Matrix& matrix, std::span<const SummaryRow> summaries) {
  auto* const elements = matrix.elements<double>();
  for (std::size_t removed = 0; removed < summaries.size(); ++removed) {
    const std::size_t first = summaries[removed].row + 1;
    const std::size_t end = removed + 1 < summaries.size() ? summaries[removed + 1].row : matrix.rows;
    std::copy(elements + (first * matrix.columns), elements + (end * matrix.columns),
              elements + ((first - removed - 1) * matrix.columns));
  }
  matrix.rows -= summaries.size();
}

// Removes the `summaries` that `options` say to. Returns warnings about them all, and about those already `dropped`.
std::vector<std::string> settle_summaries(Matrix& matrix, std::span<const SummaryRow> summaries,
                                          std::vector<SummaryRow> dropped, const ReadOptions& options) {
  std::vector<SummaryRow> kept;
  std::vector<SummaryRow> removed;
  for (const SummaryRow& summary : summaries) {
    const bool is_certain = summary.adds_up && !summary.label.empty();
    (options.total_rows == TotalRows::drop || (options.is_for_fit && is_certain) ? removed : kept).push_back(summary);
  }
  remove_rows(matrix, removed);
  dropped.insert(dropped.end(), removed.begin(), removed.end());
  std::vector<std::string> warnings;
  if (!dropped.empty()) {
    warnings.push_back(fmt::format("leaving out the totals or other statistics on {}{}", describe(dropped),
                                   options.total_rows ? "" : "; give --total-rows keep if they are data"));
  }
  if (!kept.empty()) {
    warnings.push_back(
        fmt::format("reading what seem to be totals or other statistics on {} as data; give --total-rows drop to leave "
                    "them out, or --total-rows keep if they are data",
                    describe(kept)));
  }
  return warnings;
}

}  // namespace

Array read_rows(Records& rows, const TableForm& form, char decimal, const ReadOptions& options, TableProgress& progress,
                std::size_t left) {
  const bool is_first = progress.first_line == 0;
  const std::string_view text = rows.rest();
  const auto line_ends = std::ranges::count_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  // Only the pages that are written take memory.
  const std::size_t rows_max = std::min(static_cast<std::size_t>(line_ends), text.size() / form.names.size()) + 2;
  Matrix matrix = allocate_matrix(Precision::float64, rows_max, form.columns.size());
  matrix.rows = 0;
  RowReader reader(rows, form, decimal, options, progress);
  const std::size_t blanks_above = rows.rows_of_blanks();
  std::size_t blanks_within = 0;
  std::vector<SummaryRow> summaries;
  std::size_t last_line = 0;
  // Rows exceed rows_max only if another program is rewriting the file, which the caller then reports.
  for (Record record; matrix.rows < rows_max && rows.rest().size() > left && rows.next(record);) {
    blanks_within = rows.rows_of_blanks() - blanks_above;
    if (!reader.read(record, matrix.elements<double>() + (matrix.rows * matrix.columns))) continue;
    if (const std::string_view label = reader.summary_label(record); !label.empty())
      summaries.push_back({.row = matrix.rows, .line = record.line, .label = std::string(label)});
    last_line = record.line;
    ++matrix.rows;
  }
  std::vector<std::string> warnings = is_first ? form.warnings : std::vector<std::string>();
  if (options.total_rows != TotalRows::keep) {
    summaries = find_summary_rows(matrix, std::move(summaries), last_line);
    std::ranges::move(settle_summaries(matrix, summaries, reader.dropped, options), std::back_inserter(warnings));
  }

  Array array = Array::of(matrix);
  for (const std::size_t column : form.columns) array.names.push_back(form.names[column]);
  array.warnings = std::move(warnings);
  reader.add_levels(matrix, array);
  progress.rows += matrix.rows;
  progress.blanks += blanks_within;
  if (left == 0) {
    array.warn_of_rounding(progress.rounded);
    if (progress.incomplete > 0)
      array.warnings.push_back("skipped " + format_count(progress.incomplete, "incomplete row"));
    if (progress.blanks > 0)
      array.warnings.push_back("skipped " + format_count(progress.blanks, "row") + " of blank cells");
    if (progress.rows == 0) array.warnings.emplace_back("it has no rows of numbers");
  }
  if (is_first && options.index_column.value_or(true)) warn_of_row_numbers(array);
  if (is_first) warn_of_total_columns(array);
  return array;
}

}  // namespace prorata
