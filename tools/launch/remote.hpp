#pragma once

#include <string>

#include "config/cluster.hpp"
#include "tools/launch/archives.hpp"
#include "tools/launch/outcome.hpp"
#include "tools/launch/ssh.hpp"
#include "tools/launch/stall_timer.hpp"

// Both ends of an order that goes through ssh. The command line there has none of the user's text: the node's name, the
// cluster file and the keys travel on standard input, where no shell and no other user sees them.
namespace prorata::launch {

// With `archives`, it installs prorata there if need be. Throws Error.
Outcome carry_out_there(Order order, const ClusterConfig& cluster, const NodeConfig& node, Ssh& ssh,
                        Archives* archives);

// Carries out `request` at the remote end, and returns the Outcome as the line for `prorata obey` to print. Meanwhile
// it calls `keep_alive` every few seconds, which must print something.
std::string obey(const std::string& request, const KeepAlive& keep_alive);

}  // namespace prorata::launch
