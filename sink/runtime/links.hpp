#pragma once

#include <cstddef>

#include "sink/runtime/session.hpp"

namespace prorata {

// Updates the session's link speeds for a job that moves `bytes`, using at most a sixth as many bytes for probes. Links
// are timed one at a time, so each speed is that of the slower end.
Task<void> measure_links(Session& session, std::size_t bytes);

}  // namespace prorata
