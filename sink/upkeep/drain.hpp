#pragma once

#include <string>

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// First works out on paper whether the other agents have the memory. Then it has the node refuse new blocks, and lays
// out every matrix that the node has a part in again, as a rebalancing does. If that fails or is cancelled, or if this
// sink dies, the node takes blocks again.
Task<Drained> drain(Session& session, std::string node);

}  // namespace prorata
