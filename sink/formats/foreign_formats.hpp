#pragma once

#include <optional>
#include <string>
#include <string_view>

// Well-known formats that are not read. Recognising them lets a message name the format and a way to convert it.
namespace prorata {

// Throws InputError if `contents` begin with the signature of such a format.
void refuse_foreign_binary(std::string_view contents);
// The same for those that are zip archives, such as spreadsheets.
void refuse_foreign_zip(std::string_view contents);

// Throws InputError for JSON, XML, LIBSVM and Harwell-Boeing, whose numbers could pass for a table.
void refuse_foreign_text(std::string_view text);

// A warning if `text` is ARFF, which is not refused outright since its rows often read as a table under a title.
std::optional<std::string> remark_on_arff(std::string_view text);

}  // namespace prorata
