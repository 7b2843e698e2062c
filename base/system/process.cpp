#include "base/system/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

// These have the same numbers on every architecture, but the headers of older systems lack them.
constexpr long pidfd_send_signal_call = 424;
constexpr long pidfd_open_call = 434;

// Our own settings, and those by which systemd gives a service its secrets, folders, sockets and watchdog. An agent
// that inherited them could join another cluster, take another's key or report in the name of its parent's service.
bool is_addressed_to_this_process(std::string_view assignment) {
  constexpr auto prefixes = std::to_array<std::string_view>(
      {"PRORATA_", "CREDENTIALS_DIRECTORY=", "NOTIFY_SOCKET=", "WATCHDOG_", "JOURNAL_STREAM=", "LISTEN_",
       "INVOCATION_ID=", "SYSTEMD_EXEC_PID=", "MAINPID=", "STATE_DIRECTORY=", "RUNTIME_DIRECTORY=", "CACHE_DIRECTORY=",
       "LOGS_DIRECTORY=", "CONFIGURATION_DIRECTORY="});
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return assignment.starts_with(prefix); });
}

pid_t spawn(std::vector<std::string> words, const std::vector<int>& descriptors, short flags,
            char* const* environment) {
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
  // The child must not hold our caller's pipes open. One call for all of them would need glibc 2.34.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int number = std::stoi(entry.path().filename());
    if (number >= target) posix_spawn_file_actions_addclose(&files, number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, flags);
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments.front(), &files, &attributes, arguments.data(), environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw Error(
        fmt::format("cannot run {}: {}; install it, or give its path", quote(words.front()), system_error_text(error)));
  }
  return id;
}

}  // namespace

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

pid_t spawn_agent(std::vector<std::string> words, const std::vector<int>& descriptors) {
  std::vector<char*> environment;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!is_addressed_to_this_process(*entry)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  return spawn(std::move(words), descriptors, POSIX_SPAWN_SETSID, environment.data());
}

int reap(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Process::Process(pid_t id) : id_(id), handle_(static_cast<int>(syscall(pidfd_open_call, id, 0))) {
  if (!handle_ && errno == ENOSYS)
    throw Error("this needs Linux 5.3 or later; on this machine, run 'prorata agent' by hand or under systemd");
  if (!handle_ && errno != ESRCH) throw Error(fmt::format("cannot watch process {}: {}", id, system_error_text(errno)));
}

bool Process::signal(int number) const {
  return !handle_ || syscall(pidfd_send_signal_call, handle_.get(), number, nullptr, 0) == 0 || errno == ESRCH;
}

bool Process::ends_within(Duration limit) const {
  if (!handle_) return true;
  pollfd watched{.fd = handle_.get(), .events = POLLIN, .revents = 0};
  const auto milliseconds = static_cast<int>(limit / 1ms);
  while (poll(&watched, 1, milliseconds) < 0 && errno == EINTR) {
  }
  return watched.revents != 0;
}

RunningCommand::RunningCommand(std::vector<std::string> words, std::string_view input)
    : input_(memory_file(input)),
      output_(memory_file()),
      errors_(memory_file()),
      child_(spawn(std::move(words), {input_.get(), output_.get(), errors_.get()}, 0, environ)) {}

// The child shares the position in the file.
std::size_t RunningCommand::input_bytes_taken() const {
  return static_cast<std::size_t>(std::max<off_t>(lseek(input_.get(), 0, SEEK_CUR), 0));
}

std::size_t RunningCommand::output_bytes() const {
  struct stat output{};
  return fstat(output_.get(), &output) == 0 ? static_cast<std::size_t>(output.st_size) : 0;
}

Finished RunningCommand::finish() const {
  const bool has_ended = child_.ends_within(0s);
  if (!has_ended) child_.signal(SIGKILL);
  const int status = reap(child_.id());
  return {.status = has_ended ? std::optional(status) : std::nullopt,
          .output = contents_of(output_),
          .errors = contents_of(errors_)};
}

Finished run_command(std::vector<std::string> words, Duration limit) {
  const RunningCommand command(std::move(words));
  static_cast<void>(command.ends_within(limit));
  return command.finish();
}

}  // namespace prorata
