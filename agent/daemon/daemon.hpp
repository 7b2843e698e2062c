#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/cluster.hpp"

namespace prorata {

struct DaemonOptions {
  std::string node;
  std::optional<std::filesystem::path> keys;   // in place of the folder that the cluster file names
  std::optional<std::filesystem::path> state;  // the state directory, in which stored matrices survive a restart
  bool is_attached = false;  // started by a client for its own use, so it must not notify that client's systemd
};

// Runs one node's agent on real sockets, threads and clocks, until SIGTERM or SIGINT, or until SIGHUP finds the node
// gone from the cluster file.
void run_agent(ClusterConfig cluster, const DaemonOptions& options);

}  // namespace prorata
