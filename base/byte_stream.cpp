#include "base/byte_stream.hpp"

#include <algorithm>

#include "base/numbers.hpp"

namespace prorata {

bool read_more(const ByteStream& stream, std::size_t count, std::string& to) {
  for (std::size_t step = 0; count > 0; count -= step) {
    step = std::min(count, 256 * kibibyte);
    to.resize(to.size() + step);
    const std::size_t got = stream(std::as_writable_bytes(std::span(to).last(step)));
    to.resize(to.size() - step + got);
    if (got < step) return false;
  }
  return true;
}

Bytes read_rest(const ByteStream& stream, std::string start) {
  read_more(stream, SIZE_MAX, start);
  return Bytes::own(std::move(start));
}

ByteStream stream_of(Bytes start, ByteStream rest) {
  return [start = std::move(start), rest = std::move(rest),
          done = std::make_shared<std::size_t>()](std::span<std::byte> to) {
    const std::size_t count = std::min(to.size(), start.size() - *done);
    std::ranges::copy(start.span().subspan(*done, count), to.begin());
    *done += count;
    return count < to.size() && rest ? count + rest(to.subspan(count)) : count;
  };
}

}  // namespace prorata
