#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "base/system/descriptor.hpp"

namespace prorata {

// A file that takes its name only once it is whole. Until then, and if this process dies, what has that name stays.
//
// A symbolic link stays a link, and the file that it leads to is replaced or made. A device, a pipe or a descriptor of
// this process (/dev/stdout, /dev/fd/N) cannot be replaced, so it is written directly.
class AtomicFile {
 public:
  // Throws InputError if it could not be written there, so make it before the work that fills it.
  // A file that is there already keeps its own permissions.
  explicit AtomicFile(const std::filesystem::path& path, mode_t permissions = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { discard(); }

  // Whether a file of that name is one that a process left unfinished when it died.
  static bool is_leftover(std::string_view name) { return name.starts_with(".prorata-") && name.ends_with(".part"); }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_at(std::size_t offset, std::span<const std::byte> bytes);  // only if can_seek()
  void commit();
  [[nodiscard]] bool commit_unless_taken();  // never replaces a file

  // Removes what was written and not committed, where that is possible. A signal handler may call it.
  void discard() const noexcept;

  [[nodiscard]] bool can_seek() const { return can_seek_; }
  [[nodiscard]] bool is_standard_output() const { return is_standard_output_; }
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] std::optional<std::size_t> free_bytes() const;  // on its disk, if that tells

 private:
  void open_own_descriptor(int number);
  void open_temporary(mode_t permissions);
  void finish();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // empty if the file is written directly
  bool is_named_ = false;            // whether a file called temporary_ exists
  bool can_seek_ = false;
  bool is_standard_output_ = false;
  std::optional<off_t> start_;  // where the first byte went, in a regular file that is written directly
  Descriptor file_;
};

}  // namespace prorata
