#pragma once

#include <string>
#include <vector>

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// Counts the blocks that would remain without the named nodes. It does not fail if no agent answers, since it is asked
// before every `down`.
Task<StopForecast> forecast_stop(Session& session, std::vector<std::string> nodes);

}  // namespace prorata
