#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "base/system/descriptor.hpp"

namespace prorata {

// A file that gets its name only at commit(). Until then, and if this process dies, any old file of that name stays. A
// symbolic link stays a link, and its target is replaced or made. A device, a pipe or a descriptor of this process
// (/dev/stdout, /dev/fd/N) cannot be replaced, so it is written directly.
class AtomicFile {
 public:
  // Throws InputError if `path` is not writable, so construct it before the work. An old file keeps its permissions.
  explicit AtomicFile(const std::filesystem::path& path, mode_t permissions = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { discard(); }

  // Whether `name` is that of a temporary file, which a process that died may have left.
  static bool is_leftover(std::string_view name) { return name.starts_with(".prorata-") && name.ends_with(".part"); }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_at(std::size_t offset, std::span<const std::byte> bytes);  // only if can_seek()
  void clear();  // likewise; what follows is written from the start again
  void commit();
  [[nodiscard]] bool commit_unless_taken();  // never replaces a file

  // Removes what was written and not committed, where that is possible. A signal handler may call it.
  void discard() const noexcept;

  [[nodiscard]] bool can_seek() const { return can_seek_; }
  [[nodiscard]] bool is_standard_output() const { return is_standard_output_; }
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] std::optional<std::size_t> free_bytes() const;  // on its disk, if the file system reports it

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
