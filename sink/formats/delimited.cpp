#include "sink/formats/delimited.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/dialect.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/table_form.hpp"
#include "sink/formats/table_rows.hpp"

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

ReadOptions with_excels_hint(std::string_view text, ReadOptions options) {
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {
    options.delimiter = options.delimiter.value_or(text[4]);
    options.skip_lines = std::max<std::size_t>(options.skip_lines, 1);
  }
  return options;
}

}  // namespace

DelimitedReader::DelimitedReader(std::string_view text, ReadOptions options)
    : options_(with_excels_hint(text, std::move(options))),
      delimiter_(options_.delimiter ? *options_.delimiter : find_delimiter(text, options_)),
      records_(text, delimiter_, options_.skip_lines) {
  const std::vector<Record> sample = records_.sample();
  if (sample.empty()) {
    without_entries_ = parse_without_entries(text);
    return;
  }
  Record record;
  Records first = records_;
  first.next(record);
  Record comment;
  Records(first.last_comment(), delimiter_).next(comment);
  form_ = find_form(sample, comment.cells, delimiter_, options_);
  if (delimiter_ == ',' && !options_.delimiter && !options_.decimal) {
    const Record* above = form_.first_row > 0 ? &sample[form_.first_row - 1] : nullptr;
    const bool is_named_in_comment =
        comment.filled() == 2 && trim(first.last_comment()).find(' ') == std::string_view::npos;
    const bool is_confirmed = is_named_in_comment || (above != nullptr && above->cells.size() > 1);
    if (!is_confirmed) weigh_commas(std::span(sample).subspan(form_.first_row), above, form_.warnings);
  }
  if (delimiter_ == ' ' && !options_.delimiter && !form_.has_header)
    weigh_spaces(std::span(sample).subspan(form_.first_row), form_.warnings);
  for (std::size_t above = 0; above < form_.first_row; ++above) records_.next(record);
}

Array DelimitedReader::read(std::size_t left) {
  if (without_entries_ && left > 0) throw InputError("its first megabytes have no numbers; cut them off");
  if (without_entries_) return *without_entries_;
  if (!options_.decimal) options_.decimal = find_decimal(records_, delimiter_, form_.columns);
  return read_rows(records_, form_, options_.decimal.value_or('.'), options_, progress_, left);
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
