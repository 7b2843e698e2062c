#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/byte_stream.hpp"

namespace prorata {

bool is_gzip(std::string_view start);
ByteStream gunzipping(ByteStream packed);  // its reads throw InputError
void require_expansion_within(std::size_t bytes, std::size_t bytes_max);

// Decompresses `contents` if they are gzip, and otherwise returns them. Throws InputError.
Bytes gunzipped(const Bytes& contents, std::size_t bytes_max);

bool is_wide_text(std::string_view start);  // UTF-16 or UTF-32
// Strips a byte-order mark and converts UTF-16 or UTF-32. Throws InputError for binary data, naming known formats.
Bytes as_text(const Bytes& contents);

// Text that is not valid UTF-8 is converted from Windows-1252, in which spreadsheets still save.
std::string as_utf8(std::string_view text);

}  // namespace prorata
