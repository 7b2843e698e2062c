#pragma once

#include <optional>
#include <string>
#include <string_view>

// Well-known formats that are not read. Recognising them lets a message name the format and a way to convert it.
namespace prorata {

// By the file's signature. Throws InputError.
void refuse_foreign_binary(std::string_view contents);

// For JSON, XML, LIBSVM and Harwell-Boeing, whose numbers could pass for a table. Throws InputError.
void refuse_foreign_text(std::string_view text);

// What to say if `text` is ARFF. That is not refused outright, since its rows often read as a table under a title.
std::optional<std::string> remark_on_arff(std::string_view text);

}  // namespace prorata
