#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace prorata {

struct Reload {
  ClusterConfig cluster;                   // to run with from now on; it lacks the node if that has been removed
  std::vector<std::string> needs_restart;  // keys that have changed, and that `cluster` has as they were
};

// What the agent of `node` can take from a changed file. Throws InputError if it must take nothing.
Reload reconcile(const ClusterConfig& running, ClusterConfig changed, const std::string& node);

}  // namespace prorata
