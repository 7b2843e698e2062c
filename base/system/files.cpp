#include "base/system/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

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

std::size_t read_some(const Descriptor& file, const fs::path& path, std::span<std::byte> to,
                      void (*check)() = nullptr) {
  std::size_t filled = 0;
  for (ssize_t count = -1; count != 0 && filled < to.size();) {
    pollfd watched{.fd = file.get(), .events = POLLIN, .revents = 0};
    while (check != nullptr && poll(&watched, 1, 100) <= 0) check();
    count = read(file.get(), &to[filled], to.size() - filled);
    if (count < 0 && (errno != EAGAIN || poll(&watched, 1, -1) < 0)) cannot_read(path);  // a pipe may be non-blocking
    filled += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return filled;
}

std::string read_stream(const Descriptor& file, const fs::path& path, std::size_t bytes_max = SIZE_MAX - 1) {
  std::string contents;
  if (!read_more([&](std::span<std::byte> to) { return read_some(file, path, to); }, bytes_max + 1, contents))
    return contents;
  throw InputError(
      fmt::format("{}: larger than {}; is it the right file?", printable(path.string()), format_bytes(bytes_max)));
}

// The last bytes before `size`, or fewer if the file no longer has them.
std::string tail_of(const Descriptor& file, std::size_t size) {
  std::string tail(std::min(size, 4 * kibibyte), '\0');
  const ssize_t count = pread(file.get(), tail.data(), tail.size(), static_cast<off_t>(size - tail.size()));
  tail.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return tail;
}

// The deleter of a mapped file's contents. It also remembers how the file was when it was mapped.
struct Mapping {
  void* start;
  std::size_t size;
  std::shared_ptr<const Descriptor> file;
  fs::path path;
  timespec modified;
  std::string tail;  // tells a file that was appended to from one that was rewritten at a greater length

  void operator()(void* /*start*/) {
    munmap(start, size);
    file.reset();
  }
};

InputFile map_or_read(Descriptor file, const fs::path& path, void (*check)()) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) cannot_read(path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(file.get(), 0, SEEK_CUR) != 0)
    return {.mapped = {},
            .stream = [file = std::make_shared<Descriptor>(std::move(file)), path, check](std::span<std::byte> to) {
              return read_some(*file, path, to, check);
            }};
  const auto size = static_cast<std::size_t>(status.st_size);
  std::string tail = tail_of(file, size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) cannot_read(path);
  Mapping mapping{.start = start,
                  .size = size,
                  .file = std::make_shared<Descriptor>(std::move(file)),
                  .path = path,
                  .modified = status.st_mtim,
                  .tail = std::move(tail)};
  const Bytes mapped(std::shared_ptr<void>(start, std::move(mapping)), {static_cast<std::byte*>(start), size});
  return {.mapped = mapped,
          .stream = [mapped, copy = stream_of(mapped), touched = std::size_t{0}](std::span<std::byte> to) mutable {
            touched += to.size();
            if (touched > 16 * mebibyte) {
              release_pages(mapped.share());
              touched = 0;
            }
            return copy(to);
          }};
}

}  // namespace

InputFile open_file(const fs::path& path, void (*check)()) {
  return map_or_read(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path, check);
}

InputFile open_standard_input(void (*check)()) {
  return map_or_read(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), "standard input", check);
}

void release_pages(const std::shared_ptr<const void>& contents) {
  if (const auto* mapping = std::get_deleter<Mapping>(contents)) madvise(mapping->start, mapping->size, MADV_DONTNEED);
}

void require_unchanged(const std::shared_ptr<const void>& contents) {
  const auto* mapping = std::get_deleter<Mapping>(contents);
  if (mapping == nullptr) return;
  struct stat status{};
  if (fstat(mapping->file->get(), &status) != 0) cannot_read(mapping->path);
  const auto size = static_cast<std::size_t>(status.st_size);
  const bool has_same_time =
      status.st_mtim.tv_sec == mapping->modified.tv_sec && status.st_mtim.tv_nsec == mapping->modified.tv_nsec;
  if ((size > mapping->size || has_same_time) && tail_of(*mapping->file, mapping->size) == mapping->tail) return;
  throw InputError(fmt::format("{}: it was {} while it was read; try again once nothing is writing to it",
                               printable(mapping->path.string()), size < mapping->size ? "truncated" : "changed"));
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

bool write_all(const Descriptor& file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      continue;
    }
    // A parent process may have made the pipe that it handed us non-blocking.
    pollfd writable{.fd = file.get(), .events = POLLOUT, .revents = 0};
    if (errno != EAGAIN || poll(&writable, 1, -1) < 0) return false;
  }
  return true;
}

}  // namespace prorata
