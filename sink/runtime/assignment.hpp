#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compute/placement/layout.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// Which agents take part in a job, and what each has claimed.
struct Assignment {
  ByHolder<NodeId> nodes;
  ByHolder<Offer> offers;  // the claims sum to 1
  std::vector<std::string> warnings;
  std::vector<NodeId> silent{};  // nodes that were asked, and did not answer
  Granularity granularity{};
  std::set<NodeId> not_storing{};  // nodes that have answered, and take no stored blocks

  [[nodiscard]] std::vector<double> claims() const;
  [[nodiscard]] std::optional<HolderId> holder_at(std::optional<NodeId> node) const;
  void normalise();

  // Drops the agents with at most `least` bytes of room, unless fewer than `needed` would remain.
  void drop_full_agents(std::size_t least, std::size_t needed);

  // Drops the agents that take no stored blocks. Throws ClusterError if that leaves none.
  void keep_storing_agents(const Session& session);

  [[nodiscard]] Assignment among(std::span<const std::size_t> holders) const;

  // Keeps only as many agents as `granularity` allows: of those with `room` to spare, the highest in claim times
  // preference, and all whose preference is infinite. Among those that are about equal `seed` decides, so that small
  // matrices spread over the whole cluster.
  void keep_few(std::size_t tolerate, std::size_t room, const ByNode<double>& preferences, std::uint64_t seed);

  // Names the nodes of the cluster file that did not answer, and so get no stored blocks for now.
  void warn_of_silent_nodes(const Session& session);

  void warn_if_fragile(std::size_t parity, std::size_t tolerate);
};

struct Proposal {
  Propose message;
  Duration grace{};           // how long to wait for an agreement before using the standing shares
  std::set<NodeId> excluded;  // nodes that are to get nothing
  Granularity granularity{};
  std::size_t bytes = 0;  // of all operands
};

// Has the agents agree on a demand, and collects their claims. A job that would be over before an agreement goes by the
// standing shares.
Task<Assignment> agree_on_shares(Session& session, const Proposal& proposal);

// Lays out one of `parts` matrices that share the room, each holder also needing `reserved` bytes. Drops agents that
// are full from the assignment, and warns there if the layout survives fewer losses than asked. Throws ClusterError,
// with the shortfall, if it does not fit.
Layout lay_out(const Session& session, Assignment& assignment, LayoutRequest request, std::size_t reserved,
               std::size_t parts = 1);

[[noreturn]] void fail_for_memory(const Session& session, const Assignment& assignment, const LayoutRequest& request,
                                  Shortfall shortfall, std::size_t reserved, std::size_t parts = 1);

// How many of the rows to lay out at once: all if they fit, and otherwise few enough for the claims to be followed.
std::size_t rows_for_a_wave(const Session& session, const Assignment& assignment, LayoutRequest request,
                            std::size_t reserved);

// The room that every agent has in the roomiest set of agents that covers 90% of the claims.
std::size_t common_room(const Session& session, const Assignment& assignment);

}  // namespace prorata
