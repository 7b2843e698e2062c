#pragma once

#include "sink/runtime/timing.hpp"

// The periods and time-outs of an agent's jobs, transfers and storage.
namespace prorata::timing {

inline constexpr Duration idle_after = 200ms;  // this long without a job or a batch ends a stream of products
inline constexpr Duration batch_max = 500ms;
inline constexpr Duration shared_batch_max = 50ms;  // while several sinks use the agent, since each waits for a batch
inline constexpr Duration sharing_memory = 2s;      // for which that holds after one has met another's batch
inline constexpr Duration inline_batch_max = 1ms;   // a shorter one is not worth waking a compute thread for
inline constexpr Duration refusal_warning_period = 30s;
inline constexpr Duration rate_probe_length = 300ms;
inline constexpr Duration rate_probe_validity = 2s;

inline constexpr Duration device_silence_max = 30s;  // beyond a batch's usual time; a driver may compile for seconds
inline constexpr Duration device_start_max = 10min;
inline constexpr Duration device_stop_max = 5s;
inline constexpr Duration device_tidy_period = 2s;  // after so long without a batch, unused device memory is freed

inline constexpr Duration pull_period = 100ms;           // of empty Pulls, whose answers show what was lost
inline constexpr Duration pull_pause_if_lacking = 10ms;  // the peer may be only a moment behind
inline constexpr Duration peer_patience = 400ms;         // after which a SUMMA job bypasses a silent agent
inline constexpr Duration relay_absence_max = 2s;        // after which X comes from the sink instead
inline constexpr Duration holder_silence_max = 8s;       // after which a job fails that cannot do without that holder
inline constexpr Duration relayout_turn = 25ms;          // how long blocks move at a time while products run

static_assert(peer_patience >= 3 * pull_period, "two lost answers must not make an agent look silent");
static_assert(relay_absence_max < job_lease, "an agent must turn to the sink while the job is alive");
static_assert(holder_silence_max > node_silence_max, "the sink must notice a lost holder first, and name it");

inline constexpr Duration disk_retry_period = 10s;
inline constexpr Duration disk_silence_max = 30s;  // plus the time for the bytes under way
// Counted while all nodes are present, so that any of them has time to send the entry that names the blocks.
inline constexpr Duration orphans_kept_min = 3 * heartbeat_period;
inline constexpr Duration orphans_kept_max = 1h;

inline constexpr Duration commit_doubt_after = 10s;  // after which the holders settle a prepared entry without its sink
inline constexpr Duration absent_holder_wait = 60s;  // how long that settling waits, if `repair_after` is never
inline constexpr Duration repair_confirmation = 500ms;  // news of a commit that ends the need may be on its way
inline constexpr Duration merge_after = 1s;             // without an append
inline constexpr Duration newcomer_wait_max = 10s;
inline constexpr Duration deputy_wait = 30s;  // by which the second repair scheduler lags the first
inline constexpr Duration repair_backoff_min = 2s;
inline constexpr Duration repair_backoff_max = 30min;
inline constexpr Duration maintenance_period_min = 250ms;
inline constexpr Duration maintenance_period_max = 4s;

static_assert(commit_doubt_after > job_lease + node_silence_max, "a live sink must get to finish its own commit");
static_assert(deputy_wait > heartbeat_silence_max + roll_call_max, "a dead scheduler must be replaced first");
static_assert(disk_silence_max < busy_max, "a hung disk must be reported before the sink gives up on the agent");

}  // namespace prorata::timing
