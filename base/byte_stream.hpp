#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "base/bytes.hpp"

namespace prorata {

// Reads the next bytes into the span, and returns how many. Fewer than it holds mean that they were the last.
using ByteStream = std::function<std::size_t(std::span<std::byte>)>;

// Appends up to `count` bytes to `to`, and returns false if the stream ended first.
bool read_more(const ByteStream& stream, std::size_t count, std::string& to);
// `start`, and then all that is left of the stream.
Bytes read_rest(const ByteStream& stream, std::string start = {});
// A stream of `start`, and then of `rest`, which may be empty.
ByteStream stream_of(Bytes start, ByteStream rest = {});

}  // namespace prorata
