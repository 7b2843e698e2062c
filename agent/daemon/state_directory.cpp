#include "agent/daemon/state_directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>

#include "base/system/atomic_file.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

constexpr const char* format_file = "format";
constexpr const char* owner_file = "owner";
constexpr const char* lock_file = "lock";
constexpr const char* in_use = "another agent is using this state directory; give each its own --state-dir";
constexpr std::string_view format_prefix = "prorata state ";

Descriptor open_folder(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Creates the folder and syncs its parents, so that a power cut cannot remove it.
std::error_code make_durably(const fs::path& path) {
  std::error_code error;
  fs::path existing = fs::absolute(path, error);
  std::vector<fs::path> parents;
  for (; !error && !fs::exists(existing, error); existing = existing.parent_path())
    parents.push_back(existing.parent_path());
  if (!error && fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  for (const fs::path& parent : parents) {
    if (const Descriptor folder = open_folder(parent); folder.get() >= 0) fsync(folder.get());
  }
  return error;
}

DiskOrder writing(const char* file, const Bytes& contents) {
  return {.file = file, .contents = [contents] { return std::vector{contents}; }};
}

std::string describe(const Owner& owner) {
  return fmt::format("node {}{}", quote(owner.node),
                     owner.cluster.empty() ? "" : " of cluster " + quote(owner.cluster));
}

}  // namespace

StateDirectory::StateDirectory(fs::path path) : path_(std::move(path)) {
  const std::error_code error = make_durably(path_);
  folder_ = open_folder(path_);
  if (!folder_ || access(path_.c_str(), W_OK) != 0) {
    refuse(fmt::format("cannot keep state there: {}; give --state-dir a folder that this user can write to",
                       error ? error.message() : system_error_text(errno)));
  }
  // Agents of version 0.1.0 lock only the folder. That lock does not reach other machines over NFS, and some file
  // systems refuse it, so the lock that counts is the one on a regular file.
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) refuse(in_use);
  static_cast<void>(has_sound_format());
  take_lock_file(0);
}

// Without O_CREAT, a missing lock file is no error. NFS grants an exclusive lock only on a file open for writing.
void StateDirectory::take_lock_file(int open_flags) {
  const int file = openat(folder_.get(), lock_file, O_RDWR | O_CLOEXEC | open_flags, 0600);
  const int error = file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  lock_ = Descriptor(file);
  if (error == 0 || (error == ENOENT && open_flags == 0)) return;
  if (error == EWOULDBLOCK || error == EEXIST) refuse(in_use);
  refuse(fmt::format(
      "cannot lock its file '{}': {}; give --state-dir a folder that this user can write to, on a file system that "
      "has locks",
      lock_file, system_error_text(error)));
}

Restored StateDirectory::load(const Owner& owner, const std::function<void(std::size_t)>& on_read) {
  std::vector<SavedFile> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    SavedFile& file = files.emplace_back(saved_file(entry.path().filename()));
    file.read = [read = std::move(file.read), &on_read](std::size_t offset, std::span<std::byte> into) {
      const bool is_read = read(offset, into);
      on_read(into.size());
      return is_read;
    };
  }
  std::ranges::sort(files, {}, &SavedFile::name);
  std::vector<DiskOrder> orders;
  Restored restored;
  try {
    const bool is_owned = has_sound_owner(owner);
    if (!is_owned && !has_sound_format() && (fs::exists(path_ / format_file) || fs::exists(path_ / owner_file))) {
      refuse(
          "its file 'format' or 'owner' is not prorata's; give --state-dir a folder of its own, or if both were "
          "damaged, delete them");
    }
    if (!has_sound_format())
      orders.push_back(writing(format_file, Bytes::own(fmt::format("{}{}\n", format_prefix, state_format))));
    if (!is_owned) orders.push_back(writing(owner_file, seal(encode(owner))));
    restored = restore(files);
  } catch (const Incompatible& error) {
    refuse_as_newer(error.what());
  }
  // The lock file is made only now, so that a directory which is refused stays untouched. If it has appeared since the
  // constructor looked, another agent may have changed what was just read.
  if (!lock_) take_lock_file(O_CREAT | O_EXCL);
  for (const SavedFile& file : files) {
    if (AtomicFile::is_leftover(file.name)) unlinkat(folder_.get(), file.name.c_str(), 0);
  }
  for (const DiskOrder& order : orders) {
    if (fs::exists(path_ / order.file)) restored.complaints.push_back(order.file + " is damaged, and is written anew");
    carry_out(order);
  }
  return restored;
}

void StateDirectory::carry_out(const DiskOrder& order, const std::stop_token& stop) const {
  const int folder = folder_.get();
  std::error_code error;
  if (!fs::equivalent(path_, fmt::format("/proc/self/fd/{}", folder), error)) {
    throw Error(fmt::format("{}: the state directory has been moved or removed; put it back, or restart the agent",
                            printable(path_.string())));
  }
  if (order.kind == DiskOrder::Kind::verify) {
    // Otherwise the page cache would answer in place of the disk.
    const Descriptor file(openat(folder, order.file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == ENOENT) throw Error(order.file + " is missing");
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    if (const std::optional<std::string> damage = order.check(saved_file(order.file))) throw Error(*damage);
    return;
  }
  bool is_done = true;
  if (order.kind == DiskOrder::Kind::write) {
    AtomicFile file(path_ / order.file, 0600);
    for (const Bytes& bytes : order.contents()) {
      if (stop.stop_requested()) throw Error("the agent is stopping");
      file.write(bytes.span());
    }
    file.commit();
  } else if (order.kind == DiskOrder::Kind::rename) {
    is_done = renameat(folder, order.from.c_str(), folder, order.file.c_str()) == 0 ||
              (errno == ENOENT && fs::exists(path_ / order.file));
  } else {
    is_done = unlinkat(folder, order.file.c_str(), 0) == 0 || errno == ENOENT;
  }
  if (is_done && fsync(folder) == 0) return;
  throw Error(fmt::format("{}: cannot change it: {}; look at that disk", printable((path_ / order.file).string()),
                          system_error_text(errno)));
}

// Uses pread, not mmap, where a bad sector would kill the process. Only one file is open at a time.
SavedFile StateDirectory::saved_file(const std::string& name) const {
  std::error_code error;
  const std::size_t size = fs::file_size(path_ / name, error);
  const auto read = [this, name](std::size_t offset, std::span<std::byte> into) {
    const Descriptor file(openat(folder_.get(), name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    // Carrying on would mistake a sound file for a damaged one, and eventually remove it.
    if (!file && errno != ENOENT && errno != EIO)
      refuse(fmt::format("cannot read {}: {}; run the agent as the user who owns it", printable(name),
                         system_error_text(errno)));
    while (!into.empty()) {
      const ssize_t count = pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset));
      if (count <= 0) return false;
      offset += static_cast<std::size_t>(count);
      into = into.subspan(static_cast<std::size_t>(count));
    }
    return true;
  };
  return {.name = name, .size = error ? 0 : size, .read = read};
}

bool StateDirectory::has_sound_format() const {
  const SavedFile file = saved_file(format_file);
  std::string text(std::min<std::size_t>(file.size, 64), '\0');
  if (!file.read(0, std::as_writable_bytes(std::span(text))) || !text.starts_with(format_prefix)) return false;
  std::uint64_t format = 0;
  std::from_chars(text.data() + format_prefix.size(), text.data() + text.size(), format);
  if (format > state_format) refuse_as_newer(fmt::format("it is in format {}", format));
  return format >
         0;  // an older one stays, so that a release that reads it can still be run until a newer file is written
}

bool StateDirectory::has_sound_owner(const Owner& owner) const {
  Owner found;
  try {
    found = decode_owner(unseal(saved_file(owner_file)));
  } catch (const Malformed&) {
    return false;
  }
  if (found == owner) return true;
  refuse(fmt::format(
      "it holds the state of {}, not of {}; give this agent another --state-dir{}", describe(found), describe(owner),
      found.node == owner.node ? ", or if the cluster was only renamed, delete the file 'owner' there" : ""));
}

void StateDirectory::refuse(const std::string& why) const {
  throw InputError(fmt::format("{}: {}", printable(path_.string()), why));
}

void StateDirectory::refuse_as_newer(const std::string& finding) const {
  refuse(fmt::format(
      "{}, and this prorata knows only format {}, so it has been left untouched; install the newer prorata again",
      finding, state_format));
}

}  // namespace prorata
