#pragma once

#include <string_view>

#include "sink/formats/array.hpp"

namespace prorata {

// Whether `name` is one that R gives to the column of row names.
bool is_row_names_heading(std::string_view name);

// Warns of columns that seem to number the rows: any that is called `id` or the like and holds distinct integers, and a
// first one that counts from 0 or 1. They stay in the table, because a time or a dose can count in the same way.
void warn_of_row_numbers(Array& table);

}  // namespace prorata
