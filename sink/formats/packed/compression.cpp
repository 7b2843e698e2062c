#include "sink/formats/packed/compression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/packed/libarchive.hpp"

#define ZLIB_CONST
#include <zlib.h>

namespace prorata {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr std::size_t chunk_bytes = 256 * kibibyte;

// The contents of all members of a gzip file. Zeros may follow the last. This uses zlib itself, because
// libarchive ignores gzip's checksum, and so would turn a damaged file into wrong numbers.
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

}  // namespace

bool is_compressed(std::string_view start) {
  constexpr std::array<std::string_view, 4> marks{gzip_magic, "\xfd\x37zXZ", "\x28\xb5\x2f\xfd",
                                                  "\x50\x2a\x4d\x18"};  // zstd has two
  const std::string_view block = start.starts_with("BZh") ? start.substr(std::min<std::size_t>(4, start.size())) : "";
  return block.starts_with("1AY&SY") || block.starts_with("\x17rE8P\x90") ||
         std::ranges::any_of(marks, [&](std::string_view mark) { return start.starts_with(mark); });
}

ByteStream decompressing(const Bytes& start, ByteStream rest) {
  ByteStream packed = stream_of(start, std::move(rest));
  if (start.text().starts_with(gzip_magic))
    return std::bind_front(&Inflater::read, std::make_shared<Inflater>(std::move(packed)));
  const auto reader = std::make_shared<ArchiveReader>(std::move(packed));
  if (reader->next() == nullptr) return stream_of({});
  return std::bind_front(&ArchiveReader::read, reader);
}

void require_expansion_within(std::size_t bytes, std::size_t bytes_max) {
  if (bytes <= bytes_max) return;
  throw InputError(
      fmt::format("it unpacks to more than {}; unpack it first, or raise --expand-to", format_bytes(bytes_max)));
}

Bytes decompressed(const Bytes& contents, std::size_t bytes_max) {
  // The first pass only measures, so that a refusal costs no memory and the buffer has the exact size.
  const ByteStream measured = decompressing(contents);
  std::vector<std::byte> chunk(chunk_bytes);
  std::size_t size = 0;
  for (std::size_t got = chunk_bytes; got == chunk_bytes; size += got)
    require_expansion_within(size + (got = measured(chunk)), bytes_max);
  const Bytes unpacked = Bytes::allocate(size + 1);
  if (decompressing(contents)(unpacked.span()) != size) throw InputError("it changed while it was read; try again");
  return unpacked.slice(0, size);
}

}  // namespace prorata
