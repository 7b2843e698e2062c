#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

// From a file's bytes to what they stand for. All throw InputError.
namespace prorata {

// `contents` themselves, unless they are gzip.
Bytes gunzipped(const Bytes& contents, std::size_t bytes_max);

// Without a byte-order mark, and converted if it is UTF-16 or UTF-32. Refuses what is not text, by name if it can.
Bytes as_text(const Bytes& contents);

// What is not UTF-8 is taken for Windows-1252, in which spreadsheets still save.
std::string as_utf8(std::string_view text);

}  // namespace prorata
