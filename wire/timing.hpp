#pragma once

#include "consensus/timing.hpp"

// The periods and time-outs of a job that both its sink and its agents rely on.
namespace prorata::timing {

inline constexpr Duration job_tick = 250ms;       // a sink sends receipts, and an agent its status, at least this often
inline constexpr Duration node_silence_max = 3s;  // after which a sink counts a node as lost
inline constexpr Duration job_lease = 5s;         // after which an agent drops the job of a silent sink
inline constexpr Duration drain_lease = 10s;      // after which a node whose drain was abandoned takes blocks again
inline constexpr Duration question_period = 150ms;  // at which a sink repeats a question
inline constexpr Duration stall_max = 10min;        // without progress, while the agents still answer

static_assert(node_silence_max >= 10 * job_tick, "a few lost messages must not make a node count as lost");
static_assert(job_lease > node_silence_max, "agents must keep a job while its sink waits for a silent node");
static_assert(job_tick < AwakeClock::longest_gap, "an idle sink must not think that it was frozen");
static_assert(proposal_lifetime >= 10 * question_period, "a few lost messages must not end a proposal");

}  // namespace prorata::timing
