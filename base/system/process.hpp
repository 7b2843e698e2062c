#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "base/time.hpp"

namespace prorata {

std::filesystem::path own_program();
std::optional<std::string> environment_variable(const char* name);  // none if it is empty
bool are_errors_journalled();                                       // whether standard error goes to systemd's journal

// Starts an agent by path or from PATH, with no shell. `descriptors` become its 0, 1, 2 and so on; a negative one is
// /dev/null. It has a session of its own, out of reach of the terminal's Ctrl-C and hang-up. It does not inherit the
// variables that are addressed to this process, such as PRORATA_CLUSTER and NOTIFY_SOCKET. Throws Error.
pid_t spawn_agent(std::vector<std::string> words, const std::vector<int>& descriptors);

// Waits for a child to end, and returns its exit status as a shell would.
int reap(pid_t child);

// A handle (pidfd) on any process. Unlike a pid, it cannot come to mean another process.
class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  bool signal(int number) const;  // NOLINT(modernize-use-nodiscard): false if not permitted
  [[nodiscard]] bool ends_within(Duration limit) const;

 private:
  pid_t id_;
  Descriptor handle_;  // none if it had ended already
};

struct Finished {
  std::optional<int> status;  // none: it was killed at the time limit
  std::string output;
  std::string errors;
};

// A program that runs with this process's environment, and whose output is collected. Call finish() once.
class RunningCommand {
 public:
  explicit RunningCommand(std::vector<std::string> words, std::string_view input = {});  // throws Error

  [[nodiscard]] bool ends_within(Duration limit) const { return child_.ends_within(limit); }
  [[nodiscard]] std::size_t input_bytes_taken() const;
  [[nodiscard]] std::size_t output_bytes() const;  // written to standard output so far

  // Kills the program if it is still running.
  [[nodiscard]] Finished finish() const;

 private:
  // Files in memory, not pipes: they never fill up, and a daemon that inherits them cannot make us wait.
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  Process child_;
};

Finished run_command(std::vector<std::string> words, Duration limit);

}  // namespace prorata
