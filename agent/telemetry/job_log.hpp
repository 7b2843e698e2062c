#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "agent/jobs/job_queue.hpp"
#include "base/time.hpp"
#include "wire/telemetry.hpp"

namespace prorata {

// When an agent computed what, for its open jobs and the last few others. It goes by real time, so that a freeze
// shows as a long batch.
class JobLog {
 public:
  static constexpr std::size_t shown_max = 8;  // the most open jobs shown, and the most ended ones
  static constexpr int batches_max = 128;      // for each job; beyond that, adjacent batches are merged

  explicit JobLog(const JobQueue& queue) : queue_(queue) {}

  [[nodiscard]] bool has(Stamp job) const { return kept_.contains(job); }
  void note_open(Stamp job, std::string title, Instant started);
  void note_batch_start(Stamp job, std::size_t data_blocks, std::size_t parity_blocks, Instant now);
  void note_batch_end(Instant now);
  void note_summary(Stamp job, const telemetry::JobSummary& summary);

  void add_to(telemetry::Observations& observations, Instant now) const;

 private:
  struct Kept {
    std::shared_ptr<telemetry::JobRecord> record;
    Instant started;
  };

  void forget_old_jobs();

  const JobQueue& queue_;
  std::map<Stamp, Kept> kept_;
  std::optional<Stamp> computing_;
};

}  // namespace prorata
