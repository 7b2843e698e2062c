#pragma once

#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"
#include "sink/formats/records.hpp"
#include "sink/formats/table_form.hpp"

namespace prorata {

// What the reading of a table carries from one slab of its text to the next.
struct TableProgress {
  std::size_t first_line = 0;  // of the data
  std::size_t rows = 0;
  std::size_t rounded = 0;
  std::size_t incomplete = 0;
  std::size_t blanks = 0;
};

// Reads the data of a table whose form is known. If `left` is not 0, more text follows, and it stops at the first
// record within that many bytes of the end. Throws InputError with the line, column and flag for the first cell that
// cannot be read, and with the name of every other column that has such a cell.
Array read_rows(Records& rows, const TableForm& form, char decimal, const ReadOptions& options, TableProgress& progress,
                std::size_t left);

}  // namespace prorata
