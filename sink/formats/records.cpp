#include "sink/formats/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/quotes.hpp"

namespace prorata {
namespace {

constexpr std::size_t cells_max = std::size_t{1} << 24;  // per record; a Cell takes 24 bytes

std::string_view without_padding(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  for (text = trim(text); text.starts_with(no_break_space);) text = trim(text.substr(no_break_space.size()));
  while (text.ends_with(no_break_space)) text = trim(text.substr(0, text.size() - no_break_space.size()));
  return text;
}

}  // namespace

std::size_t Record::filled() const {
  return static_cast<std::size_t>(std::ranges::count_if(cells, [](const Cell& cell) { return !cell.text.empty(); }));
}

void Record::refuse(std::size_t column, std::string_view why) const {
  throw InputError(fmt::format("line {}, column {}: {}", line, column + 1, printable(why)));
}

Records::Records(std::string_view text, char delimiter, std::size_t skip_lines) : delimiter_(delimiter) {
  continue_in(text);
  while (line_ <= skip_lines && !rest_.empty()) take_line();
}

void Records::continue_in(std::string_view text) {
  rest_ = text;
  last_comment_ = {};
  if (rest_.ends_with('\x1a')) rest_.remove_suffix(1);  // DOS's end of file
}

bool Records::next(Record& record) {
  while (!rest_.empty()) {
    skip_padding();
    if (is_at_comment()) {
      last_comment_ = take_line().substr(1);
      continue;
    }
    if (rest_.starts_with("```") && rest_.substr(0, rest_.find_first_of("\r\n")).rfind('`') == 2) {
      take_line();  // Markdown's fence, which comes along when a table is copied from a page
      continue;
    }
    record.line = line_;
    record.cells.assign(1, take_cell());
    while (!is_at_line_end()) {
      if (delimiter_ != ' ') rest_.remove_prefix(1);
      if (record.cells.size() == cells_max) record.refuse(cells_max, "the row is too long for text; save it as .npy");
      record.cells.push_back(take_cell());
    }
    take_line();
    // pandas writes "" for a missing value that is alone in its row.
    if (record.filled() > 0 || (record.cells.size() == 1 && record.cells.front().is_quoted)) return true;
    if (record.cells.size() > 1) ++rows_of_blanks_;
  }
  return false;
}

std::vector<Record> Records::sample() const {
  constexpr std::size_t records_max = 200;
  constexpr std::size_t records_min = 4;
  std::vector<Record> records;
  Records reader = *this;
  for (Record record; records.size() < records_max && reader.next(record);) {
    records.push_back(std::move(record));
    record = {};
    if (records.size() >= records_min && rest_.size() - reader.rest_.size() > mebibyte) break;
  }
  return records;
}

// A leading # or % starts a comment, except in "#N/A" and its kin, a column called "#" or a label like "% growth".
bool Records::is_at_comment() const {
  if (!rest_.starts_with('#') && !rest_.starts_with('%')) return false;
  const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
  if (const std::size_t first = line.find(delimiter_); delimiter_ != ' ' && first != std::string_view::npos) {
    const std::string_view label = trim(line.substr(0, first).substr(std::min(line.find_first_not_of("#%"), first)));
    const std::string_view next = trim(line.substr(first + 1, line.find(delimiter_, first + 1) - first - 1));
    if (first == 1 ? delimiter_ != '\t' : !is_number(label) && is_number(next) && line[first + 1] != ' ') return false;
  }
  const auto is_next = [&](std::string_view error) { return rest_.starts_with(error); };
  return std::ranges::none_of(std::array{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}, is_next);
}

std::string_view Records::take_line() {
  const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
  rest_.remove_prefix(line.size());
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
  ++line_;
  return line;
}

void Records::skip_padding() {
  while (rest_.starts_with(' ') || (delimiter_ != '\t' && rest_.starts_with('\t'))) rest_.remove_prefix(1);
}

// A quote that does not close at the end of a cell is an ordinary character.
bool Records::take_quoted(Cell& cell) {
  if (!rest_.starts_with('"')) return false;
  std::size_t close = rest_.find('"', 1);
  while (close != std::string_view::npos && rest_.substr(close).starts_with(R"("")"))
    close = rest_.find('"', close + 2);
  if (close == std::string_view::npos) return false;
  Records after = *this;
  after.rest_.remove_prefix(close + 1);
  after.skip_padding();
  const bool is_padded = after.rest_.size() + close + 1 < rest_.size();
  if (!after.is_at_line_end() && (delimiter_ == ' ' ? !is_padded : after.rest_.front() != delimiter_)) return false;
  const std::string_view inside = rest_.substr(1, close - 1);
  cell = {.text = without_padding(inside), .is_quoted = true};
  line_ += static_cast<std::size_t>(std::max(std::ranges::count(inside, '\n'), std::ranges::count(inside, '\r')));
  rest_ = after.rest_;
  return true;
}

// The length of a quotation in other marks than ", which may contain the delimiter if it ends a cell on this line; or
// 0. The marks stay in the text, since '007' is how some programs mark a label that only looks like a number.
std::size_t Records::length_in_other_quotes() const {
  const std::string_view closing = closing_quote_for(rest_);
  if (closing.empty()) return 0;
  constexpr std::size_t length_max = 256;
  const std::string_view near = rest_.substr(0, length_max);
  const std::size_t close = near.substr(0, near.find_first_of("\r\n")).find(closing, 1);
  if (close == std::string_view::npos) return 0;
  const std::string_view after = rest_.substr(close + closing.size(), 1);
  const bool ends_cell = after.empty() || after.front() == delimiter_ || after == "\n" || after == "\r";
  return ends_cell ? close + closing.size() : 0;
}

Cell Records::take_cell() {
  skip_padding();
  Cell cell;
  if (take_quoted(cell)) return cell;
  const auto ends_cell = [delimiter = delimiter_](char letter) {
    return letter == delimiter || letter == '\n' || letter == '\r' || (letter == '\t' && delimiter == ' ');
  };
  const std::string_view text(rest_.begin(), std::ranges::find_if(rest_.substr(length_in_other_quotes()), ends_cell));
  rest_.remove_prefix(text.size());
  skip_padding();
  return {.text = without_padding(text)};
}

}  // namespace prorata
