#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Text in columns. Widths are those on a terminal, where the locale knows them.
namespace prorata {

using Row = std::vector<std::string>;

std::size_t width_of(std::string_view text);
std::string clip(std::string_view text, std::size_t width);          // ends in '~' if anything is cut off
std::string skip_columns(std::string_view text, std::size_t width);  // what follows that many

// Lines up the rows' cells. `alignment` has '<' or '>' for each column.
std::vector<std::string> table_lines(std::string_view alignment, const std::vector<Row>& rows);
std::string format_table(std::string_view alignment, const std::vector<Row>& rows);

}  // namespace prorata
