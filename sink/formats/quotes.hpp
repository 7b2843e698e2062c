#pragma once

#include <string>
#include <string_view>

namespace prorata {

// If `text` begins with a quotation mark other than CSV's plain ", the mark that closes it; otherwise empty.
std::string_view closing_quote_for(std::string_view text);

// `name` without the quotation marks that enclose all of it, however many layers there are.
std::string without_quotes(std::string name);

}  // namespace prorata
