#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace prorata {

// Throws InputError if `text`, by its contents or `file_name`, is Matrix Market without its banner. Such a file would
// pass for a table of three columns, and only the banner says whether one triangle stands for both. Returns a warning
// instead if `text` has so few integers that the likeness may be chance.
std::optional<std::string> check_for_missing_banner(std::string_view text, std::string_view file_name);

}  // namespace prorata
