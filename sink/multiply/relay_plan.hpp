#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sink/runtime/open_job.hpp"

namespace prorata {

// Who passes X on to whom.
struct RelayPlan {
  std::size_t piece_bytes = 0;
  ByHolder<std::optional<Upstream>> upstreams;  // none for those who get it from the sink
};

// A chain, or a binary tree if a chain would be too long to fill, from the fastest links to the slowest and within
// those from the largest shares to the smallest. Nothing if the sink had better send X to each itself.
std::optional<RelayPlan> plan_relay(const Session& session, const ByHolder<std::optional<NodeId>>& nodes,
                                    std::span<const double> shares, std::size_t x_bytes);

// A job that multiplies by `x`, relayed if that pays. `blocks` is a stored part, or the encoder of new blocks.
JobPlan plan_multiply(const Session& session, Holders holders, std::span<const double> shares,
                      std::variant<Stamp, Encoder*> blocks, const Bytes& x, Arithmetic arithmetic);

}  // namespace prorata
