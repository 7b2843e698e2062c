#pragma once

#include <string_view>

#include "base/byte_stream.hpp"

// gzip, bzip2, xz and zstd. All that reads throws InputError.
namespace prorata {

inline constexpr std::size_t compression_mark_bytes = 10;
bool is_compressed(std::string_view start);

// `start` is what has been read of the compressed bytes already: compression_mark_bytes at least.
ByteStream decompressing(const Bytes& start, ByteStream rest = {});
Bytes decompressed(const Bytes& contents, std::size_t bytes_max);

void require_expansion_within(std::size_t bytes, std::size_t bytes_max);

}  // namespace prorata
