#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace prorata {

bool is_wide_text(std::string_view start);  // UTF-16 or UTF-32
// Strips a byte-order mark and converts UTF-16 or UTF-32. Throws InputError for binary data, naming known formats.
Bytes as_text(const Bytes& contents);

// Text that is not valid UTF-8 is converted from Windows-1252, in which spreadsheets still save.
std::string as_utf8(std::string_view text);

}  // namespace prorata
