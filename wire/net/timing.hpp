#pragma once

#include "consensus/timing.hpp"

// The periods and time-outs of connections.
namespace prorata::timing {

inline constexpr Duration handshake_max = 4s;
inline constexpr Duration incoming_handshake_max = 5s;
inline constexpr Duration redial_min = 20ms;
inline constexpr Duration redial_max = 400ms;
// Shorter than redial_max, because a user is waiting to learn whether the agent is back.
inline constexpr Duration sink_redial_max = 50ms;
inline constexpr Duration resolution_poll_period = 10ms;
inline constexpr Duration unused_link_lifetime = 30s;
inline constexpr Duration network_sleep_max = 10s;
inline constexpr Duration http_exchange_max = 5s;  // from connecting to the end of the response

static_assert(redial_max < heartbeat_period, "a broken connection must cost one heartbeat at most");
static_assert(network_sleep_max < unused_link_lifetime, "an idle process must wake up to close unused links");

}  // namespace prorata::timing
