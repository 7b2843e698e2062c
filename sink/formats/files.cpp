#include "sink/formats/files.hpp"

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

Bytes read_stream(const Descriptor& file, const fs::path& path) {
  std::string contents;
  for (;;) {
    const std::size_t size = contents.size();
    contents.resize(size + (64 * kibibyte));
    const ssize_t count = read(file.get(), &contents[size], contents.size() - size);
    if (count < 0) cannot_read(path);
    contents.resize(size + static_cast<std::size_t>(count));
    if (count == 0) return Bytes::own(std::move(contents));
  }
}

}  // namespace

Bytes read_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) cannot_read(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(file, path);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) cannot_read(path);
  return {std::shared_ptr<void>(start, [size](void* address) { munmap(address, size); }),
          {static_cast<std::byte*>(start), size}};
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT && path.has_filename()) {
    if (exists) path_ = fs::canonical(path);  // so that a link stays a link
    const fs::path folder = fs::absolute(path_).parent_path();
    temporary_ = folder / fmt::format(".prorata-{}.part", getpid());
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!file_) {  // not every file system has files without a name
      file_ = Descriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
      is_named_ = static_cast<bool>(file_);
    }
    if (file_ && exists) fchmod(file_.get(), existing.st_mode & 0777);
  }
  if (!file_) {
    throw InputError(fmt::format("{}: cannot write it: {}; name a file in a folder that you can write to",
                                 printable(path.string()), system_error_text(errno)));
  }
}

AtomicFile::~AtomicFile() {
  if (is_named_) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0) fail();
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fdatasync(file_.get()) != 0) fail();
  const std::string unnamed = fmt::format("/proc/self/fd/{}", file_.get());
  if (!is_named_ && linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  is_named_ = true;
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  is_named_ = false;
}

void AtomicFile::fail() const {
  throw Error(fmt::format("{}: cannot write it: {}; free some space or write elsewhere", printable(path_.string()),
                          system_error_text(errno)));
}

}  // namespace prorata
