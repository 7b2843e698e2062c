#pragma once

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

// The operations behind the members of Client with the same names.
namespace prorata {

Task<void> ping(Session& session);
Task<ClusterStatus> status(Session& session);
Task<ClusterStatus> wait_until_settled(Session& session, Duration timeout, std::vector<std::string> names);

// One look for a monitor, which never fails.
struct Snapshot {
  ClusterStatus status;
  ByNode<std::optional<Inspection>> inspections;
  ByNode<bool> is_lost;  // one that is not, and has not answered, is late
  std::vector<MatrixInfo> matrices{};
};

// With `reopen`, that pass of the standing agreement is followed by another.
Task<Snapshot> look(Session& session, std::optional<std::uint64_t> reopen);

}  // namespace prorata
