#pragma once

#include <optional>
#include <set>

#include "sink/runtime/assignment.hpp"

namespace prorata {

struct LastingRequest {
  std::set<NodeId> excluded{};
  // If the entry is to get more rows than it has, a guess at their number. It may then use every agent.
  std::optional<std::size_t> rows_expected{};
};

// Who is to hold the entry's next layout, and how much of it. Records the links that it finds slow in the entry.
Task<Assignment> agree_on_lasting_shares(Session& session, Entry& entry, const LastingRequest& request);

}  // namespace prorata
