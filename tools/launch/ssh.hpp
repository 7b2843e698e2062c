#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "base/system/process.hpp"

namespace prorata::launch {

// The user's own ssh command, which a shell splits. Several threads may run it at once.
class Ssh {
 public:
  explicit Ssh(std::string command) : command_(std::move(command)) {}

  // Runs a shell command at `destination`. Throws Error if ssh fails, or if for a long time the command neither takes
  // input nor prints.
  Finished run(const std::string& destination, const std::string& command, std::string_view input);

 private:
  // By default sshd begins to drop connections when 10 have not logged in yet (MaxStartups 10:30:100), and all of ours
  // may pass through one jump host. Connections that have logged in do not count.
  static constexpr std::size_t logins_at_once_max = 8;

  class Login;

  std::string command_;
  std::mutex mutex_;
  std::condition_variable login_ended_;
  std::size_t logins_ = 0;
};

}  // namespace prorata::launch
