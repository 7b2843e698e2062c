#include "sink/formats/delimited.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/dialect.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/table_form.hpp"

namespace prorata {
namespace {

// Rows alone cannot show the shape of a matrix that has no entries.
constexpr std::string_view shape_comment = "# shape:";

Array parse_without_entries(std::string_view text) {
  Record shape;
  if (text.starts_with(shape_comment) && Records(text.substr(shape_comment.size()), ' ').next(shape)) {
    const auto side = [&](std::size_t column) {
      return is_digits(shape.at(column)) ? read_number(shape.at(column)).value_or(infinity) : infinity;
    };
    if (std::min(side(0), side(1)) == 0 && std::max(side(0), side(1)) <= limits::dimension) {
      return Array::of(
          allocate_matrix(Precision::float64, static_cast<std::size_t>(side(0)), static_cast<std::size_t>(side(1))));
    }
  }
  throw InputError("it is empty, or has only comments; check what wrote it");
}

class RowReader {
 public:
  RowReader(const TableForm& form, char decimal, const ReadOptions& options)
      : form_(form), decimal_(decimal), options_(options) {}

  // Returns false for a row that is to be skipped.
  bool read(const Record& record, double* out) {
    if (first_line_ == 0) first_line_ = record.line;
    require_blank_margins(record);
    if (record.cells.size() < form_.names.size()) {
      if (options_.skip_incomplete) return false;
      refuse_ragged(record, record.cells.size(), "--skip-incomplete");
    }
    for (const std::size_t column : form_.columns) {
      const std::string_view text = record.cells[column].text;
      std::optional<double> value = read_number(text, decimal_);
      if (!value || !options_.missing.empty()) {
        const bool is_gap = is_missing(text, options_);
        if (is_gap && options_.skip_incomplete) return false;
        if (is_gap) value = options_.fill;
        if (!value) refuse_cell(record, column, is_gap);
      }
      if (is_rounded_integer(text, value.value_or(0))) ++rounded;
      *out++ = value.value_or(0);
    }
    return true;
  }

  std::size_t rounded = 0;

 private:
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
    record.refuse(column, fmt::format("this row has {} and {} has {}; mend it, or give {}, --delimiter or --skip-lines",
                                      format_count(record.cells.size(), "cell"),
                                      form_.has_header ? "the header" : fmt::format("line {}", first_line_),
                                      form_.names.size(), flag));
  }

  [[noreturn]] void refuse_cell(const Record& record, std::size_t column, bool is_gap) const {
    const std::string_view text = record.at(column);
    const std::string name = form_.has_header ? quote(form_.names[column]) : form_.names[column];
    const std::string subject = (text.empty() ? "the cell" : quote(text)) + (form_.has_header ? " under " + name : "");
    std::string if_header;
    if (record.line == first_line_)
      if_header = form_.has_header ? ", or --skip-lines if a title is above it"
                                   : ", or --header yes if this line names the columns";
    if (is_gap) {
      record.refuse(column, fmt::format("{} is {}; give --fill NUMBER, --skip-incomplete or --drop {}{}", subject,
                                        text.empty() ? "blank" : "a missing value", name, if_header));
    }
    if (is_number(text)) {
      record.refuse(column,
                    fmt::format("{} does not suit the decimal mark '{}'; use one mark throughout, or give --decimal",
                                subject, decimal_));
    }
    record.refuse(column, fmt::format("{} is not a number; mend it, or give --drop {} to leave the column out, "
                                      "--missing {} if it stands for a missing value{}",
                                      subject, name, quote(text), if_header));
  }

  const TableForm& form_;
  char decimal_;
  const ReadOptions& options_;
  std::size_t first_line_ = 0;
};

Array read_rows(Records rows, const TableForm& form, char decimal, const ReadOptions& options) {
  const std::string_view text = rows.rest();
  const auto line_ends = std::ranges::count_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  // Only the pages that are written take memory.
  const std::size_t rows_max = std::min(static_cast<std::size_t>(line_ends), text.size() / form.names.size()) + 2;
  Matrix matrix = allocate_matrix(Precision::float64, rows_max, form.columns.size());
  matrix.rows = 0;
  RowReader reader(form, decimal, options);
  std::size_t skipped = 0;
  const std::size_t blanks_above = rows.rows_of_blanks();
  std::size_t blanks_within = 0;
  for (Record record; rows.next(record);) {
    ++(reader.read(record, matrix.elements<double>() + (matrix.rows * matrix.columns)) ? matrix.rows : skipped);
    blanks_within = rows.rows_of_blanks() - blanks_above;
  }
  Array array = Array::of(matrix);
  for (const std::size_t column : form.columns) array.names.push_back(form.names[column]);
  array.warnings = form.warnings;
  array.warn_of_rounding(reader.rounded);
  if (skipped > 0) array.warnings.push_back("skipped " + format_count(skipped, "incomplete row"));
  if (blanks_within > 0) array.warnings.push_back("skipped " + format_count(blanks_within, "row") + " of blank cells");
  if (matrix.rows == 0) array.warnings.emplace_back("it has no rows of numbers");
  return array;
}

}  // namespace

Array parse_delimited(std::string_view text, ReadOptions options) {
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {  // Excel's hint
    options.delimiter = options.delimiter.value_or(text[4]);
    options.skip_lines = std::max<std::size_t>(options.skip_lines, 1);
  }
  const char delimiter = options.delimiter ? *options.delimiter : find_delimiter(text, options);
  Records records(text, delimiter, options.skip_lines);
  const std::vector<Record> sample = records.sample();
  if (sample.empty()) return parse_without_entries(text);

  Record record;
  Records first = records;
  first.next(record);
  Record comment;
  Records(first.last_comment(), delimiter).next(comment);
  TableForm form = find_form(sample, comment.cells, delimiter, options);
  if (delimiter == ',' && !options.delimiter && !options.decimal) {
    const Record* above = form.first_row > 0 ? &sample[form.first_row - 1] : nullptr;
    const bool is_named_in_comment =
        comment.filled() == 2 && trim(first.last_comment()).find(' ') == std::string_view::npos;
    const bool is_confirmed = is_named_in_comment || (above != nullptr && above->cells.size() > 1);
    if (!is_confirmed) weigh_commas(std::span(sample).subspan(form.first_row), above, form.warnings);
  }
  if (delimiter == ' ' && !options.delimiter && !form.has_header)
    weigh_spaces(std::span(sample).subspan(form.first_row), form.warnings);
  for (std::size_t above = 0; above < form.first_row; ++above) records.next(record);
  const char decimal = options.decimal ? *options.decimal : find_decimal(records, delimiter, form.columns);
  return read_rows(records, form, decimal, options);
}

void write_delimited(AtomicFile& file, const MatrixView& matrix, char delimiter) {
  if (matrix.rows == 0 || matrix.columns == 0) {
    file.write(fmt::format("{} {} {}\n", shape_comment, matrix.rows, matrix.columns));
    return;
  }
  write_numbers(file, matrix, delimiter);
}

std::string text_cell(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace prorata
