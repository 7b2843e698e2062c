#pragma once

#include <optional>
#include <span>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

struct AgentTraces {
  std::vector<telemetry::Trace> traces;
  bool are_current = false;  // false if the traces date from before the agent stopped answering
};

// Merges the traces of one agreement (a job's, or the standing one): the newest that most answering agents know.
std::optional<AgreementPicture> picture_agreement(std::span<const AgentTraces> by_agent, bool for_job);

}  // namespace prorata::monitor
