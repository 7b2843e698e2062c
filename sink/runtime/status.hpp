#pragma once

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

// The operations behind the members of Client with the same names.
namespace prorata {

Task<void> ping(Session& session);
Task<ClusterStatus> status(Session& session);
Task<ClusterStatus> wait_until_settled(Session& session, Duration timeout, std::vector<std::string> names);

// A monitor's view of the cluster at one moment.
struct Snapshot {
  ClusterStatus status;
  ByNode<std::optional<Inspection>> inspections;
  ByNode<bool> is_lost;      // a node that has not answered, but is not lost, is merely late
  ByNode<Trouble> troubles;  // of those that are lost
  std::vector<MatrixInfo> matrices{};
};

// Takes a Snapshot, and never fails. `reopen` is as in Inspect. Agents that are not `known` add their history.
Task<Snapshot> look(Session& session, std::optional<std::uint64_t> reopen, std::set<std::string> known = {});

}  // namespace prorata
