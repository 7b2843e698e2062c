#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace prorata {

struct Reload {
  ClusterConfig cluster;                   // to run with from now on; it lacks the node if that has been removed
  std::vector<std::string> needs_restart;  // changed settings that keep their old values in `cluster`
};

// The settings that the agent of `node` can adopt from a changed file. Throws InputError if it must adopt none.
Reload reconcile(const ClusterConfig& running, ClusterConfig changed, const std::string& node);

}  // namespace prorata
