#pragma once

#include "base/time.hpp"

// The periods and time-outs of membership and consensus.
namespace prorata::timing {

inline constexpr Duration heartbeat_period = 500ms;
inline constexpr Duration heartbeat_silence_max = 1500ms;  // after which an agent calls the roll
// Between two questions of a roll call; also the least time that an absent node gets to answer.
inline constexpr Duration roll_call_period = 125ms;
inline constexpr Duration roll_call_max = 1500ms;     // after which the nodes that have not answered are out
inline constexpr Duration answer_age_max = 3s;        // a queue may deliver an answer long after its sender has died
inline constexpr Duration roll_call_stagger = 250ms;  // in a large cluster, for each doubling of an agent's rank
inline constexpr Duration lateness_half_life = 3s;    // of the record of how late an agent's own timers fire
inline constexpr Duration flap_half_life = 2min;      // of the record of a node's departures
inline constexpr Duration flap_hold_max = 30s;
inline constexpr Duration push_repeat_min = 50ms;
inline constexpr Duration push_repeat_max = 500ms;
inline constexpr Duration proposal_lifetime = 3s;             // after the sink last repeated it
inline constexpr Duration standing_pause_min = 500ms;         // before the standing shares are agreed again
inline constexpr Duration standing_pause_per_member = 500ms;  // added to that in a large cluster
inline constexpr Duration standing_pause_if_slight = 5s;      // the same pause, if a rate has drifted only a little

static_assert(heartbeat_silence_max >= 3 * heartbeat_period, "two lost heartbeats must not start a roll call");
static_assert(answer_age_max > roll_call_max, "an answer must count for as long as its roll call lasts");
static_assert(heartbeat_period < AwakeClock::longest_gap, "an idle agent must not think that it was frozen");

}  // namespace prorata::timing
