#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config/cluster.hpp"

// The keys of a node that its agent takes only when it starts, such as `cpu_limit`.
namespace prorata {

// One digest for each such key. Agents send these, so a new key must come after all the others.
std::vector<std::uint64_t> start_digests(const NodeConfig& node);

// The keys in which two results of start_digests() differ. Those that either lacks are taken to be the same.
std::vector<std::string> keys_needing_restart(std::span<const std::uint64_t> running,
                                              std::span<const std::uint64_t> wanted);

}  // namespace prorata
