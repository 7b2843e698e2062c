#pragma once

#include <cstddef>

#include "sink/runtime/session.hpp"

namespace prorata {

// Updates the session's link speeds for a job that moves `bytes`, using at most a sixth as many bytes for probes. Links
// are timed one at a time, so each speed is that of the slower end.
Task<void> measure_links(Session& session, std::size_t bytes);

// The same, with probes that are only long enough for link_factors().
Task<void> find_slow_links(Session& session, std::size_t bytes);

// For a node behind a much slower link than is typical, its speed over the typical one. For all others, 1.
ByNode<double> link_factors(const Session& session);

}  // namespace prorata
