#include "sink/formats/packed/libarchive.hpp"

#include <fmt/format.h>

#include <clocale>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

ArchiveReader::ArchiveReader(Bytes contents) : what_("archive"), contents_(std::move(contents)) {
  archive_read_support_format_tar(handle_.get());
  archive_read_support_format_zip_seekable(handle_.get());
  if (archive_read_open_memory(handle_.get(), contents_.data(), contents_.size()) != ARCHIVE_OK) fail();
}

ArchiveReader::ArchiveReader(ByteStream compressed)
    : what_("compressed data"), contents_(Bytes::allocate(256 * kibibyte)), stream_(std::move(compressed)) {
  archive_read_support_filter_bzip2(handle_.get());
  archive_read_support_filter_xz(handle_.get());
  archive_read_support_filter_zstd(handle_.get());
  archive_read_support_format_raw(handle_.get());
  archive_read_support_format_empty(handle_.get());
  const auto refill = [](archive* /*handle*/, void* reader, const void** chunk) -> la_ssize_t {
    ArchiveReader& self = *static_cast<ArchiveReader*>(reader);
    *chunk = self.contents_.data();
    try {
      const auto got = static_cast<la_ssize_t>(self.stream_(self.contents_.span()));
      self.bytes_given_ += got;
      return got;
    } catch (...) {  // which must not pass through C
      self.stream_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(handle_.get(), this, nullptr, refill, nullptr) != ARCHIVE_OK) fail();
  if (archive_filter_code(handle_.get(), 0) == ARCHIVE_FILTER_NONE) fail();  // it is too short to be recognised
}

archive_entry* ArchiveReader::next() {
  // libarchive converts names to the locale's character set, and drops those that are not ASCII if none is set.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);  // NOLINT(misc-misplaced-const)
  auto* const before = uselocale(utf8);
  archive_entry* member = nullptr;
  const int result = archive_read_next_header(handle_.get(), &member);
  uselocale(before);
  if (result != ARCHIVE_OK && result != ARCHIVE_WARN && result != ARCHIVE_EOF) fail();
  return result == ARCHIVE_EOF ? nullptr : member;
}

std::size_t ArchiveReader::read(std::span<std::byte> to) {
  std::size_t filled = 0;
  for (la_ssize_t got = 1; got > 0 && filled < to.size(); filled += static_cast<std::size_t>(got)) {
    got = archive_read_data(handle_.get(), &to[filled], to.size() - filled);
    if (got < 0) fail();
  }
  // libarchive stops without a word at a further bzip2 stream whose start is damaged.
  if (stream_ && filled < to.size() && archive_filter_bytes(handle_.get(), -1) != bytes_given_) fail();
  return filled;
}

void ArchiveReader::fail() const {
  if (stream_error_) std::rethrow_exception(stream_error_);
  const char* cause = archive_error_string(handle_.get());
  throw InputError(fmt::format("its {} is damaged or truncated{}; copy it again, or unpack it first", what_,
                               cause != nullptr ? fmt::format(" ({})", printable(trim(cause))) : ""));
}

}  // namespace prorata
