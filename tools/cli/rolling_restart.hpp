#pragma once

#include <string>
#include <vector>

#include "prorata/client.hpp"

// The storage side of `up --restart`, for one node at a time.
namespace prorata::cli {

// Sees to it that the node's agent can stop with no matrix becoming unusable, by repairing matrices, and failing that
// by draining it. Returns the matrices that the drain has moved. Throws ClusterError if the node cannot be spared.
std::vector<std::string> spare_node(Client& client, const std::string& node, std::vector<std::string>& warnings);

// Once the node is back, lays out again what was `moved` off it and what has lost blocks with it.
void restore_matrices(Client& client, const std::vector<std::string>& moved, std::vector<std::string>& warnings);

}  // namespace prorata::cli
