#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/cluster.hpp"

namespace prorata {

struct DaemonOptions {
  std::string node;
  std::optional<std::filesystem::path> keys;   // in place of the folder that the cluster file names
  std::optional<std::filesystem::path> state;  // where stored matrices outlive it
  bool is_attached = false;                    // started for one sink, whose service manager is not its own
};

// Runs one node's agent on real sockets, threads and clocks, until SIGTERM or SIGINT, or until SIGHUP finds the node
// gone from the cluster file.
void run_agent(ClusterConfig cluster, const DaemonOptions& options);

}  // namespace prorata
