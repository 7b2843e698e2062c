#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "tools/launch/archives.hpp"
#include "tools/launch/outcome.hpp"

namespace prorata::launch {

struct NodeOutcome {
  const NodeConfig* node = nullptr;
  bool is_remote = false;
  Outcome outcome;
};

// Carries out an order for all of `nodes` in parallel. A node is remote if it has an `ssh` destination, or if its
// address is not this machine's. With `archives`, prorata is installed where it is missing.
std::vector<NodeOutcome> carry_out(Order order, const ClusterConfig& cluster,
                                   const std::vector<const NodeConfig*>& nodes, const std::string& ssh_command,
                                   Archives* archives = nullptr);

}  // namespace prorata::launch
