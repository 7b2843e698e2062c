#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "base/system/process.hpp"
#include "config/cluster.hpp"
#include "tools/launch/outcome.hpp"
#include "tools/launch/stall_timer.hpp"

// Both ends of an order that goes through ssh. The command line there has none of the user's text: the node's name, the
// cluster file and the keys travel on standard input, where no shell and no other user sees them.
namespace prorata::launch {

// The user's own ssh command, which a shell splits. Several threads may run it at once.
class Ssh {
 public:
  explicit Ssh(std::string command) : command_(std::move(command)) {}

  // Runs `prorata obey` at `destination`. It is killed if it prints nothing for a long time. Throws Error.
  Finished run_obey(Order order, const std::string& destination, std::string_view request);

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

// Throws Error.
Outcome carry_out_there(Order order, const ClusterConfig& cluster, const NodeConfig& node, Ssh& ssh);

// Carries out `request` at the remote end, and returns the Outcome as the line for `prorata obey` to print. Meanwhile
// it calls `keep_alive` every few seconds, which must print something.
std::string obey(const std::string& request, const KeepAlive& keep_alive);

}  // namespace prorata::launch
