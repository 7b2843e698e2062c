#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace prorata::cli {

using Row = std::vector<std::string>;

// Lines up the rows' cells. `alignment` has '<' or '>' for each column.
std::string format_table(std::string_view alignment, const std::vector<Row>& rows);

}  // namespace prorata::cli
