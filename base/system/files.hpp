#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/system/descriptor.hpp"

namespace prorata {

// A file's contents, for reading only: mapped if it is a regular file, and otherwise read to its end.
// Throws InputError.
Bytes read_file(const std::filesystem::path& path);
Bytes read_standard_input();

// If `contents` are those of a mapped file, gives back the memory of what has been read. They stay readable.
void release_pages(const std::shared_ptr<const void>& contents);

// For files that must be small. Throws InputError, also if there are more than `bytes_max`.
std::string read_text_file(const std::filesystem::path& path, std::size_t bytes_max);
std::string read_standard_input(std::size_t bytes_max);

// A file without a name, from its start. Throws Error.
Descriptor memory_file(std::string_view contents = {});
std::string contents_of(const Descriptor& file);

// A file that takes its name only once it is whole. Until then, and if this process dies, what has that name stays.
class AtomicFile {
 public:
  // Throws InputError if it could not be written there, so make it before the work that fills it.
  // A file that is there already keeps its own permissions.
  explicit AtomicFile(const std::filesystem::path& path, mode_t permissions = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Whether a file of that name is one that a process left unfinished when it died.
  static bool is_leftover(std::string_view name) { return name.starts_with(".prorata-") && name.ends_with(".part"); }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_at(std::size_t offset, std::span<const std::byte> bytes);
  [[nodiscard]] bool can_seek() const { return !temporary_.empty(); }
  void commit();
  [[nodiscard]] bool commit_unless_taken();  // never replaces a file

 private:
  void finish();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty for a device or a pipe, which is written directly
  bool is_named_ = false;
  Descriptor file_;
};

}  // namespace prorata
