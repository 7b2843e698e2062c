#pragma once

#include <filesystem>

#include "config/cluster.hpp"
#include "tools/launch/outcome.hpp"
#include "tools/launch/stall_timer.hpp"

namespace prorata::launch {

// Makes and returns the private folder for the log and copied files of an agent that is started without systemd.
std::filesystem::path folder_for(const ClusterConfig& cluster, const NodeConfig& node);

// Starts or stops a node's agent on this machine: through systemd if the unit is installed and reads a file of this
// cluster, and otherwise directly. Starting an agent that runs makes it reread its file. Throws Error.
Outcome carry_out_here(
    Order order, const ClusterConfig& cluster, const NodeConfig& node, const KeepAlive& keep_alive = [] {});

}  // namespace prorata::launch
