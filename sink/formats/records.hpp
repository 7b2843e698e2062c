#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace prorata {

struct Cell {
  std::string_view text;  // without its quotes and the spaces around it
  bool is_quoted = false;
};

struct Record {
  std::size_t line = 0;
  std::vector<Cell> cells;

  [[nodiscard]] std::string_view at(std::size_t column) const {  // blank beyond the last cell
    return column < cells.size() ? cells[column].text : "";
  }
  [[nodiscard]] std::size_t filled() const;  // how many cells are not blank

  // Throws InputError with the line, and the column counted from 1.
  [[noreturn]] void refuse(std::size_t column, std::string_view why) const;
};

// A cursor that cuts text into records of cells, skipping comments and empty rows. Copy it to look ahead.
class Records {
 public:
  Records(std::string_view text, char delimiter, std::size_t skip_lines = 0);

  bool next(Record& record);
  // Goes on in `text`, which begins with what rest() was, and has more.
  void continue_in(std::string_view text);

  // Moves past whole lines that the caller has read for itself.
  void skip(std::size_t bytes, std::size_t lines) {
    rest_.remove_prefix(bytes);
    line_ += lines;
  }
  // The next records, up to 200, from which to detect the table's form. The cursor does not move.
  [[nodiscard]] std::vector<Record> sample() const;

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] std::string_view last_comment() const { return last_comment_; }  // without its mark
  [[nodiscard]] std::size_t rows_of_blanks() const { return rows_of_blanks_; }   // passed over, such as ",,"

 private:
  [[nodiscard]] bool is_at_comment() const;
  [[nodiscard]] bool is_at_line_end() const { return rest_.empty() || rest_.front() == '\n' || rest_.front() == '\r'; }
  std::string_view take_line();
  void skip_padding();
  bool take_quoted(Cell& cell);
  [[nodiscard]] std::size_t length_in_other_quotes() const;
  Cell take_cell();

  std::string_view rest_;
  char delimiter_;
  std::size_t line_ = 1;
  std::string_view last_comment_;
  std::size_t rows_of_blanks_ = 0;
};

}  // namespace prorata
