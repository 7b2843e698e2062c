#pragma once

#include "wire/timing.hpp"

// The periods and time-outs of a sink. Each "patience" is how long it waits for the rest after the first answer.
namespace prorata::timing {

inline constexpr Duration poll_patience = 1s;
inline constexpr Duration hint_patience = 50ms;            // for answers that only help to size a job
inline constexpr Duration holder_status_patience = 100ms;  // for the free memory of the holders of a stored product
inline constexpr Duration monitor_patience = 700ms;
inline constexpr Duration lookup_grace_min = 20ms;  // for the nodes that are a little later than a majority
inline constexpr Duration busy_max = 1min;          // the longest that a node may answer `busy`
inline constexpr Duration busy_validity = 1s;       // how long one `busy` answer keeps a poll waiting
inline constexpr Duration settling_poll_period = 40ms;

// How long a sink waits for the agents to agree, before it uses their standing shares.
inline constexpr Duration one_shot_grace = 500ms;
inline constexpr Duration lasting_grace = 1500ms;  // for a layout that will be stored
inline constexpr Duration slow_link_grace_max = 2s;
inline constexpr Duration survey_lifetime = 500ms;  // for which small jobs reuse the standing shares

inline constexpr Duration reopen_period = 50ms;     // between two Opens of a job that an agent does not know
inline constexpr Duration progress_period = 20ms;   // between two checks on an upload or a SUMMA job
inline constexpr Duration holder_return_wait = 1s;  // before a job gives up on lost holders

// A manifest is pulled from one holder at a time. Each turn is twice as long as the last, in case the link is slow.
inline constexpr Duration download_turn_min = 40ms;
inline constexpr Duration download_turn_max = 1500ms;
inline constexpr Duration download_silence_max = 2 * node_silence_max;

// An append that has lost a vote waits for a random part of a pause, which doubles each time.
inline constexpr Duration append_pause_min = 4ms;
inline constexpr Duration append_pause_max = 500ms;
inline constexpr Duration append_contest_max = 1min;
inline constexpr Duration append_doubt_max = 20s;  // for which it tries to learn the outcome of a vote

inline constexpr Duration drain_doubt_max = 30s;  // for which a drain waits for holders to settle a commit

inline constexpr Duration link_speed_lifetime = 5min;
inline constexpr Duration silent_link_lifetime = 10s;
inline constexpr Duration echo_max = 1s;
inline constexpr Duration echo_slack = 50ms;        // beyond four times what the first echo took
inline constexpr Duration echo_long_enough = 10ms;  // to outlast a traffic shaper's burst and a late wake-up
inline constexpr Duration echo_resolution = 20us;

static_assert(busy_validity > 3 * question_period, "a lost excuse must not end a poll");
static_assert(poll_patience < node_silence_max, "a poll must not have to wait until a frozen node counts as lost");
static_assert(download_turn_max < download_silence_max, "more than one holder must get a turn");

}  // namespace prorata::timing
