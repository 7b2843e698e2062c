#pragma once

#include <string>

#include "config/cluster.hpp"
#include "tools/launch/outcome.hpp"

// Both ends of an order that goes through ssh. The command line there is always the same: the node's name, the cluster
// file and the keys travel on standard input, where no shell and no other user sees them.
namespace prorata::launch {

// `ssh` is the user's own command, which a shell splits. Throws Error.
Outcome carry_out_there(Order order, const ClusterConfig& cluster, const NodeConfig& node, const std::string& ssh);

// What `prorata obey` prints for the request on its standard input.
std::string obey(const std::string& request);

}  // namespace prorata::launch
