#pragma once

#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"
#include "sink/formats/records.hpp"
#include "sink/formats/table_form.hpp"

namespace prorata {

// Reads the data of a table whose form is known. Throws InputError with the line, column and flag for the first cell
// that cannot be read, and with the name of every other column that has such a cell.
Array read_rows(Records rows, const TableForm& form, char decimal, const ReadOptions& options);

}  // namespace prorata
