#pragma once

#include <string>

#include "agent/agent.hpp"

namespace prorata {

inline constexpr const char* metrics_content_type = "text/plain; version=0.0.4; charset=utf-8";

std::string format_metrics(const Agent& agent, const std::string& cluster, const std::string& node);

}  // namespace prorata
