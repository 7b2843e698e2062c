#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace prorata {

// One digest for each key of a node that its agent reads only at start, such as `cpu_limit`. Agents send these digests,
// so a new key must come after all the others.
std::vector<std::uint64_t> start_digests(const NodeConfig& node);

// The keys in which two results of start_digests() differ. A key that either result lacks counts as unchanged.
std::vector<std::string> keys_needing_restart(std::span<const std::uint64_t> running,
                                              std::span<const std::uint64_t> wanted);

}  // namespace prorata
