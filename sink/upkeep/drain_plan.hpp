#pragma once

#include <optional>
#include <vector>

#include "sink/catalog/catalog.hpp"

namespace prorata {

using Statuses = ByNode<std::optional<Status>>;

// The `tolerate` with which a drain lays a matrix out again: never less than it was stored with.
std::size_t tolerance_in_drain(const Session& session, const LookupResult& matrix);

// Plans the moves that would take the matrices off the node, one after another, and changes nothing. Throws
// ClusterError, with the memory that is missing, if they do not fit.
Task<void> require_room_for_drain(Session& session, NodeId node, const Statuses& statuses,
                                  const std::vector<LookupResult>& matrices);

}  // namespace prorata
