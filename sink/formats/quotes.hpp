#pragma once

#include <string>
#include <string_view>

// The quotation marks that programs and word processors put round names, beyond the plain double ones of CSV.
namespace prorata {

// The mark that closes the quotation with which `text` begins; empty if it begins with none.
std::string_view closing_quote_for(std::string_view text);

// `name` without the quotation marks that enclose all of it, however many layers there are.
std::string without_quotes(std::string name);

}  // namespace prorata
