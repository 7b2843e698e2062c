#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <memory>

#include "base/byte_stream.hpp"

namespace prorata {

// One pass of libarchive over some bytes. All members throw InputError.
class ArchiveReader {
 public:
  // A tar or zip archive that is not compressed as a whole.
  explicit ArchiveReader(Bytes contents);
  // A bzip2, xz or zstd stream, as an archive of one member.
  explicit ArchiveReader(ByteStream compressed);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader() = default;

  archive_entry* next();                      // null after the last member
  std::size_t read(std::span<std::byte> to);  // from that member, as a ByteStream

 private:
  [[noreturn]] void fail() const;

  const char* what_;  // for messages
  Bytes contents_;
  ByteStream stream_;
  la_int64_t bytes_given_ = 0;  // from the stream
  std::exception_ptr stream_error_;
  std::unique_ptr<archive, decltype(&archive_read_free)> handle_{archive_read_new(), archive_read_free};
};

}  // namespace prorata
