#pragma once

#include <cstddef>

#include "sink/runtime/session.hpp"

namespace prorata {

// Brings the session's link speeds up to date for a job that moves this many bytes, at a sixth of their cost at most.
// Links are timed one at a time, so each speed is that of the slower end.
Task<void> measure_links(Session& session, std::size_t bytes);

}  // namespace prorata
