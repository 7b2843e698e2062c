#pragma once

#include <optional>
#include <span>

#include "sink/runtime/open_job.hpp"

namespace prorata {

// Who passes X on to whom.
struct RelayPlan {
  std::size_t piece_bytes = 0;
  ByHolder<std::optional<Upstream>> upstreams;  // nullopt for a holder that gets X from the sink
};

// Plans a chain, or a binary tree if a chain would take too long to fill. Fast links come first, and among similar
// links large shares. Returns nullopt if the sink should send X to each holder itself.
std::optional<RelayPlan> plan_relay(const Session& session, const ByHolder<std::optional<NodeId>>& nodes,
                                    std::span<const double> shares, std::size_t x_bytes);

// A job that multiplies by `x`, relayed if that pays. `blocks` is a stored part, or the encoder of new blocks.
JobPlan plan_multiply(const Session& session, Holders holders, std::span<const double> shares,
                      std::variant<Stamp, Encoder*> blocks, const Bytes& x, Arithmetic arithmetic);

}  // namespace prorata
