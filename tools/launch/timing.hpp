#pragma once

#include "base/time.hpp"

namespace prorata::timing {

// How long an agent may show no progress while it starts. The start as a whole has no limit, because the agent first
// reads all of its stored blocks.
inline constexpr Duration start_stall_max = 140s;
inline constexpr Duration stop_max = 10s;
inline constexpr Duration process_poll_period = 10ms;
inline constexpr Duration systemctl_max = 10s;
inline constexpr Duration systemctl_poll_period = 1s;
inline constexpr Duration ssh_silence_max = 150s;
inline constexpr Duration ssh_keep_alive_period = 5s;

static_assert(ssh_silence_max >= start_stall_max + ssh_keep_alive_period,
              "the remote end must give up first, and say why");

}  // namespace prorata::timing
