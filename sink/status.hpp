#pragma once

#include "prorata/reports.hpp"
#include "sink/session.hpp"

// The operations behind the members of Client with the same names.
namespace prorata {

Task<Nothing> ping(Session& session);
Task<ClusterStatus> status(Session& session);
Task<ClusterStatus> wait_until_settled(Session& session, Duration timeout);

}  // namespace prorata
