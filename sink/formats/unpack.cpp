#include "sink/formats/unpack.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/foreign_formats.hpp"

#define ZLIB_CONST
#include <zlib.h>

namespace prorata {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr std::size_t chunk_bytes = 256 * kibibyte;

// Hands `take` the contents of all members, a chunk at a time.
template <typename Take>
void inflate_all(std::string_view packed, Take take) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::vector<std::byte> chunk(chunk_bytes);
  for (;;) {
    const auto offered = static_cast<uInt>(std::min(packed.size(), chunk_bytes));
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk_bytes;
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      throw InputError(
          fmt::format("its gzip data is {}; copy it again", result == Z_BUF_ERROR ? "truncated" : "damaged"));
    }
    packed.remove_prefix(offered - stream.avail_in);
    take(std::span(chunk).first(chunk_bytes - stream.avail_out));
    if (result == Z_OK) continue;
    if (packed.find_first_not_of('\0') == std::string_view::npos) return;
    inflateReset(&stream);
  }
}

std::optional<std::string> converted(std::string_view text, const char* encoding) {
  iconv_t handle = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, decltype(&iconv_close)> owner(handle, iconv_close);
  std::string result;
  char* from = const_cast<char*>(text.data());
  for (std::size_t left = text.size(); left > 0;) {
    std::array<char, 4096> chunk{};
    char* to = chunk.data();
    std::size_t room = chunk.size();
    if (iconv(handle, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG) return std::nullopt;
    result.append(chunk.data(), to);
  }
  return result;
}

// UTF-16 or UTF-32 by the byte-order mark, or UTF-16 by the zero bytes of the first two characters; else null.
const char* wide_encoding_of(std::string_view text) {
  if (text.starts_with("\xff\xfe\0\0"sv) || text.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return "UTF-16";
  if (text.size() < 4 || (text[0] == 0) == (text[1] == 0) || (text[0] == 0) != (text[2] == 0) ||
      (text[1] == 0) != (text[3] == 0)) {
    return nullptr;
  }
  return text[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

Bytes gunzipped(const Bytes& contents, std::size_t bytes_max) {
  if (!contents.text().starts_with(gzip_magic)) return contents;
  // The first pass only measures, so that a refusal costs no memory and the buffer has the exact size.
  std::size_t size = 0;
  inflate_all(contents.text(), [&](std::span<const std::byte> chunk) {
    size += chunk.size();
    if (size <= bytes_max) return;
    throw InputError(
        fmt::format("it unpacks to more than {}; unpack it first, or raise --expand-to", format_bytes(bytes_max)));
  });
  Bytes unpacked = Bytes::allocate(size);
  std::size_t filled = 0;
  inflate_all(contents.text(), [&](std::span<const std::byte> chunk) {
    if (chunk.size() > size - filled) throw InputError("it changed while it was read; try again");
    std::ranges::copy(chunk, unpacked.data() + filled);
    filled += chunk.size();
  });
  return unpacked.slice(0, filled);
}

Bytes as_text(const Bytes& contents) {
  refuse_foreign_binary(contents.text());
  Bytes text = contents;
  if (const char* encoding = wide_encoding_of(contents.text())) {
    std::optional<std::string> narrow = converted(contents.text(), encoding);
    if (!narrow) throw InputError(fmt::format("its {} is damaged or truncated; save it again as UTF-8", encoding));
    text = Bytes::own(std::move(*narrow));
  }
  if (text.text().substr(0, 4 * kibibyte).find('\0') != std::string_view::npos)
    throw InputError("it is neither a .npy file nor text; save the matrix as .npy, .mtx or .csv");
  constexpr std::string_view mark = "\xef\xbb\xbf";
  while (text.text().starts_with(mark)) text = text.slice(mark.size(), text.size() - mark.size());
  return text;
}

std::string as_utf8(std::string_view text) {
  if (converted(text, "UTF-8")) return std::string(text);
  return converted(text, "WINDOWS-1252").value_or(printable(text));
}

}  // namespace prorata
