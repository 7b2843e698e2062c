#pragma once

#include "sink/runtime/assignment.hpp"

namespace prorata {

// Assigns a small job by the shares that the agents have agreed in advance. That takes one question to each agent, and
// none at all in a stream of one-shot jobs.
Task<Assignment> by_standing_shares(Session& session, const Proposal& proposal);

}  // namespace prorata
