#include "base/system/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <random>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

constexpr int links_max = 40;  // as many as Linux follows

// N, if `path` is /proc/self/fd/N under any name of that folder, such as /dev/fd.
std::optional<int> own_descriptor(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc{} || end != name.data() + name.size()) return std::nullopt;
  std::error_code missing;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", missing) ? std::optional(number) : std::nullopt;
}

// The end of a chain of symbolic links. Unlike with fs::canonical, that file need not exist.
fs::path follow_links(fs::path path) {
  for (int count = 0; count < links_max && !own_descriptor(path); ++count) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// The name is random because process and thread ids repeat between containers and hosts that share a folder.
std::string temporary_name() {
  std::random_device entropy;
  return fmt::format(".prorata-{:08x}{:08x}.part", entropy(), entropy());
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path, mode_t permissions) : path_(follow_links(path)) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  const int lookup_error = errno;
  if (const std::optional<int> number = own_descriptor(path_)) {
    open_own_descriptor(*number);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (!exists && (lookup_error != ENOENT || !path_.has_filename())) {
    errno = lookup_error;
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    open_temporary(permissions);
    if (file_ && exists) fchmod(file_.get(), existing.st_mode & 0777);
  }
  if (file_) return;

  const int error = errno;
  const char* remedy = "its folder must exist, and let this user write";
  if (error == ELOOP) remedy = "make the link lead to a file";
  if (error == EBADF) remedy = "redirect it to a file or a pipe";
  const bool names_target = path_ != path && error != ELOOP && error != EBADF;
  throw InputError(fmt::format("{}: cannot write {}: {}; {}", printable(path.string()),
                               names_target ? printable(path_.string()) + ", to which it links" : "it",
                               system_error_text(error), remedy));
}

// Duplicates the descriptor: reopening its path would lose the position and append mode of a shell's `>` or `>>`.
void AtomicFile::open_own_descriptor(int number) {
  const int flags = fcntl(number, F_GETFL);
  struct stat status{};
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fstat(number, &status) != 0) {
    errno = EBADF;
    return;
  }
  struct stat output{};
  is_standard_output_ =
      fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status.st_dev && output.st_ino == status.st_ino;
  can_seek_ = S_ISREG(status.st_mode) && (flags & O_APPEND) == 0 && lseek(number, 0, SEEK_CUR) == status.st_size;
  if (is_standard_output_) path_ = "standard output";
  file_ = Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void AtomicFile::open_temporary(mode_t permissions) {
  const fs::path folder = fs::absolute(path_).parent_path();
  temporary_ = folder / temporary_name();
  can_seek_ = true;
  file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions));
  if (file_) return;
  // Not every file system has files without a name.
  file_ = Descriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions));
  is_named_ = static_cast<bool>(file_);
}

void AtomicFile::discard() const noexcept {
  if (is_named_) unlink(temporary_.c_str());
  if (start_ && ftruncate(file_.get(), *start_) == 0) lseek(file_.get(), *start_, SEEK_SET);
}

bool AtomicFile::is_terminal() const { return isatty(file_.get()) != 0; }

std::optional<std::size_t> AtomicFile::free_bytes() const {
  struct statvfs disk{};
  if (fstatvfs(file_.get(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return disk.f_bavail * disk.f_frsize;
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (can_seek_ && temporary_.empty() && !start_) start_ = lseek(file_.get(), 0, SEEK_CUR);
  if (!write_all(file_, bytes)) fail();
}

void AtomicFile::write_at(std::size_t offset, std::span<const std::byte> bytes) {
  write("");  // sets start_
  if (lseek(file_.get(), start_.value_or(0) + static_cast<off_t>(offset), SEEK_SET) < 0) fail();
  write(bytes);
}

void AtomicFile::clear() {
  write("");  // sets start_
  if (ftruncate(file_.get(), start_.value_or(0)) != 0 || lseek(file_.get(), start_.value_or(0), SEEK_SET) < 0) fail();
}

void AtomicFile::commit() {
  if (temporary_.empty()) {
    // The shell shares the position, and the next command must write after this result.
    if (std::exchange(start_, std::nullopt)) lseek(file_.get(), 0, SEEK_END);
    return;
  }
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
