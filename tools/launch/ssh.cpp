#include "tools/launch/ssh.hpp"

#include <fmt/format.h>

#include <memory>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/launch/stall_timer.hpp"
#include "tools/launch/timing.hpp"

namespace prorata::launch {

// Counts one connection that has not logged in yet. The constructor waits while there are logins_at_once_max.
class Ssh::Login {
 public:
  explicit Login(Ssh& ssh) : ssh_(ssh) {
    std::unique_lock lock(ssh_.mutex_);
    ssh_.login_ended_.wait(lock, [&] { return ssh_.logins_ < logins_at_once_max; });
    ++ssh_.logins_;
  }
  Login(const Login&) = delete;
  Login& operator=(const Login&) = delete;
  ~Login() {
    const std::scoped_lock lock(ssh_.mutex_);
    --ssh_.logins_;
    ssh_.login_ended_.notify_one();
  }

 private:
  Ssh& ssh_;
};

Finished Ssh::run(const std::string& destination, const std::string& command, std::string_view input) {
  constexpr int ssh_failed = 255;
  auto login = std::make_unique<Login>(*this);
  const RunningCommand ssh({"sh", "-c", fmt::format(R"(exec {} "$@")", command_), "sh", "-T", "-o", "BatchMode=yes",
                            "-o", "ConnectTimeout=15", "--", destination, command},
                           input);
  StallTimer timer(timing::ssh_silence_max);
  while (!ssh.ends_within(timing::process_poll_period) &&
         !timer.has_stalled(std::to_string(ssh.input_bytes_taken() + ssh.output_bytes()))) {
    if (ssh.output_bytes() > 0) login.reset();
  }
  Finished done = ssh.finish();
  if (!done.status) {
    throw Error(fmt::format("ssh to {} was silent for {:g} s; look at that machine and its network", destination,
                            to_seconds(timing::ssh_silence_max)));
  }
  if (done.status == ssh_failed) {
    throw Error(fmt::format("ssh to {0} failed: {1}; 'ssh {0}' must work without asking anything", destination,
                            last_lines(done.errors, 2)));
  }
  return done;
}

}  // namespace prorata::launch
