#include "base/system/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_read(const fs::path& path) {
  throw InputError(
      fmt::format("{}: cannot read it: {}; check the path", printable(path.string()), system_error_text(errno)));
}

std::string read_stream(const Descriptor& file, const fs::path& path, std::size_t bytes_max = SIZE_MAX) {
  std::string contents;
  while (contents.size() <= bytes_max) {
    const std::size_t size = contents.size();
    contents.resize(size + (64 * kibibyte));
    const ssize_t count = read(file.get(), &contents[size], contents.size() - size);
    if (count < 0) cannot_read(path);
    contents.resize(size + static_cast<std::size_t>(count));
    if (count == 0) return contents;
  }
  throw InputError(
      fmt::format("{}: larger than {}; is it the right file?", printable(path.string()), format_bytes(bytes_max)));
}

bool write_all(const Descriptor& file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

struct Mapping {
  void* start;
  std::size_t size;

  void operator()(void* /*start*/) const { munmap(start, size); }
};

Bytes map_or_read(const Descriptor& file, const fs::path& path) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) cannot_read(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(file.get(), 0, SEEK_CUR) != 0)
    return Bytes::own(read_stream(file, path));
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) cannot_read(path);
  return {std::shared_ptr<void>(start, Mapping{start, size}), {static_cast<std::byte*>(start), size}};
}

}  // namespace

Bytes read_file(const fs::path& path) {
  return map_or_read(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path);
}

Bytes read_standard_input() { return map_or_read(Descriptor(dup(STDIN_FILENO)), "standard input"); }

void release_pages(const std::shared_ptr<const void>& contents) {
  if (const auto* mapping = std::get_deleter<Mapping>(contents)) madvise(mapping->start, mapping->size, MADV_DONTNEED);
}

std::string read_text_file(const fs::path& path, std::size_t bytes_max) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) cannot_read(path);
  return read_stream(file, path, bytes_max);
}

std::string read_standard_input(std::size_t bytes_max) {
  return read_stream(Descriptor(dup(STDIN_FILENO)), "standard input", bytes_max);
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(memfd_create("prorata", MFD_CLOEXEC));
  if (!file || !write_all(file, std::as_bytes(std::span(contents))) || lseek(file.get(), 0, SEEK_SET) != 0) {
    throw Error("cannot make a file in memory: " + system_error_text(errno));
  }
  return file;
}

std::string contents_of(const Descriptor& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_stream(file, "a file in memory");
}

AtomicFile::AtomicFile(const fs::path& path, mode_t permissions) : path_(path) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT && path.has_filename()) {
    if (exists) path_ = fs::canonical(path);  // so that a link stays a link
    const fs::path folder = fs::absolute(path_).parent_path();
    temporary_ = folder / fmt::format(".prorata-{}.part", gettid());
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions));
    if (!file_) {  // not every file system has files without a name
      file_ = Descriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions));
      is_named_ = static_cast<bool>(file_);
    }
    if (file_ && exists) fchmod(file_.get(), existing.st_mode & 0777);
  }
  if (!file_) {
    throw InputError(fmt::format("{}: cannot write it: {}; its folder must exist, and let this user write",
                                 printable(path.string()), system_error_text(errno)));
  }
}

AtomicFile::~AtomicFile() {
  if (is_named_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!write_all(file_, bytes)) fail();
}

void AtomicFile::write_at(std::size_t offset, std::span<const std::byte> bytes) {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) fail();
  write(bytes);
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  finish();
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  is_named_ = false;
}

bool AtomicFile::commit_unless_taken() {
  if (temporary_.empty()) return false;
  finish();
  if (link(temporary_.c_str(), path_.c_str()) == 0) return true;
  if (errno != EEXIST) fail();
  return false;
}

void AtomicFile::finish() {
  if (fdatasync(file_.get()) != 0) fail();
  const std::string unnamed = fmt::format("/proc/self/fd/{}", file_.get());
  if (!is_named_ && linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  is_named_ = true;
}

void AtomicFile::fail() const {
  throw Error(fmt::format("{}: cannot write it: {}; free some space or write elsewhere", printable(path_.string()),
                          system_error_text(errno)));
}

}  // namespace prorata
