#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"

namespace prorata {

// A file's contents, for reading only: mapped if it is a regular file, and otherwise read to its end.
// Throws InputError.
Bytes read_file(const std::filesystem::path& path);

// A file that takes its name only once it is whole. Until then, and if this process dies, what has that name stays.
class AtomicFile {
 public:
  // Throws InputError if it could not be written there, so make it before the work that fills it.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty for a device or a pipe, which is written directly
  bool is_named_ = false;
  Descriptor file_;
};

}  // namespace prorata
