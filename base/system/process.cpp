#include "base/system/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread of ours sets any
  return value != nullptr && *value != '\0' ? std::optional(value) : std::nullopt;
}

bool are_errors_journalled() {
  struct stat errors{};
  return fstat(STDERR_FILENO, &errors) == 0 &&
         environment_variable("JOURNAL_STREAM") == fmt::format("{}:{}", errors.st_dev, errors.st_ino);
}

pid_t spawn(std::vector<std::string> words, const std::vector<int>& descriptors, Attachment attachment) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  int target = 0;
  for (const int source : descriptors) {
    if (source < 0) {
      posix_spawn_file_actions_addopen(&files, target++, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&files, source, target++);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&files, target);  // or it would hold open what our own caller reads
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (attachment == Attachment::own_session) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw Error(
        fmt::format("cannot run {}: {}; install it, or give its path", quote(words.front()), system_error_text(error)));
  }
  return id;
}

int reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Process::Process(pid_t id) : id_(id), handle_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))) {
  if (!handle_ && errno != ESRCH) throw Error(fmt::format("cannot watch process {}: {}", id, system_error_text(errno)));
}

bool Process::signal(int number) const {
  return !handle_ || syscall(SYS_pidfd_send_signal, handle_.get(), number, nullptr, 0) == 0 || errno == ESRCH;
}

bool Process::ends_within(Duration limit) const {
  if (!handle_) return true;
  pollfd watched{.fd = handle_.get(), .events = POLLIN, .revents = 0};
  const auto milliseconds = static_cast<int>(limit / 1ms);
  while (poll(&watched, 1, milliseconds) < 0 && errno == EINTR) {
  }
  return watched.revents != 0;
}

// Through files in memory, which unlike pipes never fill up, and which a daemon that it leaves cannot hold us on.
Finished run_command(std::vector<std::string> words, Duration limit, std::string_view input) {
  const Descriptor given = memory_file(input);
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  const Process child(spawn(std::move(words), {given.get(), output.get(), errors.get()}, Attachment::same_session));
  const bool has_ended = child.ends_within(limit);
  if (!has_ended) child.signal(SIGKILL);
  const int status = reap(child.id());
  return {.status = has_ended ? std::optional(status) : std::nullopt,
          .output = contents_of(output),
          .errors = contents_of(errors)};
}

}  // namespace prorata
