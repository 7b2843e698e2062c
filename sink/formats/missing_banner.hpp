#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace prorata {

// A Matrix Market file that has lost its banner would pass for a table of three columns. It cannot be read as a matrix
// either, because only the banner says whether one triangle stands for both.
//
// Throws InputError if `text` is such a file, by its contents or with the help of `file_name`. Returns a warning if it
// is a table of so few integers that they may look like one by chance.
std::optional<std::string> check_for_missing_banner(std::string_view text, std::string_view file_name);

}  // namespace prorata
