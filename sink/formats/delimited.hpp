#pragma once

#include <string>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"

namespace prorata {

// Reads rows of numbers as people and spreadsheets save them. Throws InputError with line, column and flag.
Array parse_delimited(std::string_view text, ReadOptions options);

// Writes one row to a line, with no header.
void write_delimited(AtomicFile& file, const MatrixView& matrix, char delimiter);

// `text` as a quoted cell, escaped so that no spreadsheet takes it for a formula.
std::string text_cell(std::string_view text);

}  // namespace prorata
