#pragma once

#include <cstddef>

#include "config/cluster.hpp"

namespace prorata {

// Runs one node's agent on real sockets, threads and clocks, until SIGTERM or SIGINT.
void run_agent(const ClusterConfig& cluster, std::size_t node_index);

}  // namespace prorata
