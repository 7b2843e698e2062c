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

// The contents of all members of a gzip file. Zeros may follow the last.
class Inflater {
 public:
  explicit Inflater(ByteStream packed) : packed_(std::move(packed)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::size_t read(std::span<std::byte> to) {
    std::size_t filled = 0;
    while (filled < to.size() && (is_in_member_ || finds_member())) {
      refill();
      const auto room = static_cast<uInt>(std::min(to.size() - filled, chunk_bytes));
      stream_.next_out = reinterpret_cast<Bytef*>(&to[filled]);
      stream_.avail_out = room;
      const int result = inflate(&stream_, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END)
        throw InputError(
            fmt::format("its gzip data is {}; copy it again", result == Z_BUF_ERROR ? "truncated" : "damaged"));
      filled += room - stream_.avail_out;
      is_in_member_ = result == Z_OK;
    }
    return filled;
  }

 private:
  void refill() {
    if (stream_.avail_in > 0) return;
    stream_.avail_in = static_cast<uInt>(packed_(chunk_));
    stream_.next_in = reinterpret_cast<const Bytef*>(chunk_.data());
  }

  bool finds_member() {
    for (refill(); stream_.avail_in > 0 && *stream_.next_in == 0; refill()) {
      ++stream_.next_in;
      --stream_.avail_in;
    }
    inflateReset(&stream_);
    return stream_.avail_in > 0;
  }

  ByteStream packed_;
  std::vector<std::byte> chunk_ = std::vector<std::byte>(chunk_bytes);
  z_stream stream_{};
  bool is_in_member_ = true;
};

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

bool is_gzip(std::string_view start) { return start.starts_with(gzip_magic); }

ByteStream gunzipping(ByteStream packed) {
  return [inflater = std::make_shared<Inflater>(std::move(packed))](std::span<std::byte> to) {
    return inflater->read(to);
  };
}

void require_expansion_within(std::size_t bytes, std::size_t bytes_max) {
  if (bytes <= bytes_max) return;
  throw InputError(
      fmt::format("it unpacks to more than {}; unpack it first, or raise --expand-to", format_bytes(bytes_max)));
}

Bytes gunzipped(const Bytes& contents, std::size_t bytes_max) {
  if (!is_gzip(contents.text())) return contents;
  // The first pass only measures, so that a refusal costs no memory and the buffer has the exact size.
  const ByteStream measured = gunzipping(stream_of(contents));
  std::vector<std::byte> chunk(chunk_bytes);
  std::size_t size = 0;
  for (std::size_t got = chunk_bytes; got == chunk_bytes; size += got)
    require_expansion_within(size + (got = measured(chunk)), bytes_max);
  const Bytes unpacked = Bytes::allocate(size + 1);
  if (gunzipping(stream_of(contents))(unpacked.span()) != size)
    throw InputError("it changed while it was read; try again");
  return unpacked.slice(0, size);
}

bool is_wide_text(std::string_view start) { return wide_encoding_of(start) != nullptr; }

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
