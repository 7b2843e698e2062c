#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "agent/jobs/job_queue.hpp"
#include "base/time.hpp"
#include "wire/telemetry.hpp"

namespace prorata {

// When an agent computed what, for the calls that have a job open on it and the last few others. It goes by real time,
// so that a freeze shows as a long batch.
class JobLog {
 public:
  static constexpr std::size_t shown_max = 8;    // the most open calls shown, and the most ended ones
  static constexpr std::size_t series_max = 32;  // beyond that, the series that has rested longest is forgotten
  static constexpr int batches_max = 128;        // for each call; beyond that, adjacent batches are merged

  explicit JobLog(const JobQueue& queue) : queue_(queue) {}

  void note_open(Stamp job, const CallTag& call, const std::string& client, Instant now);
  void note_batch_start(Stamp job, std::size_t data_blocks, std::size_t parity_blocks, Instant now);
  void note_batch_end(double work, Instant now);
  void note(const CallEnd& end);
  void step(Instant now);  // notices the jobs that have ended

  void add_to(telemetry::Observations& observations, Instant now) const;

 private:
  struct Kept {
    std::shared_ptr<telemetry::JobRecord> record;
    Instant started;
    double work = 0;  // as in the CallTag
    Instant open_until;
  };

  struct Series {
    std::uint64_t count = 0;
    double seconds = 0;
    Instant latest;
  };

  struct Running {
    Stamp job;
    Stamp call;
  };

  [[nodiscard]] const Job* open_job_of(Stamp call) const;
  void forget_old_calls();

  const JobQueue& queue_;
  std::map<Stamp, Kept> kept_;    // by call
  std::map<Stamp, Stamp> calls_;  // by open job
  std::optional<Running> computing_;
  std::map<std::pair<std::string, std::string>, Series> series_;  // by client and title
};

}  // namespace prorata
