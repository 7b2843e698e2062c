#pragma once

#include <string>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"
#include "sink/formats/table_rows.hpp"

namespace prorata {

// Reads rows of numbers as people and spreadsheets save them, from text that may come in slabs of whole lines. The
// first slab decides the table's form. Throws InputError with line, column and flag.
class DelimitedReader {
 public:
  DelimitedReader(std::string_view text, ReadOptions options);

  // `left` is as for read_rows().
  Array read(std::size_t left = 0);
  [[nodiscard]] Records& records() { return records_; }

 private:
  ReadOptions options_;
  char delimiter_;
  Records records_;
  std::optional<Array> without_entries_;
  TableForm form_;
  TableProgress progress_;
};

// Writes one row to a line, with no header.
void write_delimited(AtomicFile& file, const MatrixView& matrix, char delimiter);

// `text` as a quoted cell, escaped so that no spreadsheet takes it for a formula.
std::string text_cell(std::string_view text);

}  // namespace prorata
