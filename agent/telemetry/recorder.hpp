#pragma once

#include "agent/jobs/job_queue.hpp"
#include "agent/telemetry/job_log.hpp"
#include "agent/telemetry/work_meter.hpp"

namespace prorata {

// Watches an agent's jobs and log for monitors and metrics. It goes by real time.
class Recorder {
 public:
  Recorder(const JobQueue& queue, const Store& store) : queue_(queue), store_(store), jobs_(queue) {}

  // Call each of these after the JobQueue has handled the event.
  void note(const Open& open, Instant now);
  void note(const Close& close);
  void note(const LogLine& line, Instant now);
  void note_batch_start(Instant now);
  void note_batch_end(const Batch& batch, Duration took, Instant now);

  [[nodiscard]] const WorkMeter& meter() const { return meter_; }
  void add_to(telemetry::Observations& observations, Instant now) const;

 private:
  [[nodiscard]] std::string title_of(const Open& open, const Job& job) const;

  const JobQueue& queue_;
  const Store& store_;
  JobLog jobs_;
  std::deque<std::pair<LogLine, Instant>> events_;  // the last log lines that a monitor cannot work out for itself
  std::uint64_t events_forgotten_ = 0;
  WorkMeter meter_;
  std::optional<Stamp> being_measured_;  // the job of the running batch, unless that is a filler
  std::optional<Stamp> last_measured_;
  bool is_last_alone_ = false;
};

}  // namespace prorata
