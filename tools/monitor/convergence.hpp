#pragma once

#include <optional>
#include <span>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// Puts together the agents' traces of one agreement, for a job or standing: the one that most of them know, and of
// those the newest. `traces` goes by agent.
std::optional<AgreementPicture> picture_agreement(std::span<const std::vector<Trace>> traces, bool for_job);

}  // namespace prorata::monitor
