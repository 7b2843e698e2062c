#pragma once

#include <string>

#include "agent/agent.hpp"
#include "compute/accelerator/accelerator.hpp"

namespace prorata {

inline constexpr const char* metrics_content_type = "text/plain; version=0.0.4; charset=utf-8";

// `accelerator` may be null.
std::string format_metrics(const Agent& agent, const Accelerator* accelerator, const std::string& cluster,
                           const std::string& node);

}  // namespace prorata
