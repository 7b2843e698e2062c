#pragma once

#include <optional>
#include <span>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

struct AgentTraces {
  std::vector<telemetry::Trace> traces;
  bool are_current = false;  // or else from before the agent stopped answering
};

// Puts together the traces of one agreement, for a job or standing: the one that most of the answering agents know,
// and of those the newest.
std::optional<AgreementPicture> picture_agreement(std::span<const AgentTraces> by_agent, bool for_job);

}  // namespace prorata::monitor
