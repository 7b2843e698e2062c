#pragma once

#include "agent/jobs/job_queue.hpp"
#include "agent/telemetry/job_log.hpp"
#include "agent/telemetry/load_log.hpp"
#include "agent/telemetry/work_meter.hpp"

namespace prorata {

// Watches an agent's jobs and log for monitors and metrics. It goes by real time.
class Recorder {
 public:
  Recorder(const JobQueue& queue, const Store& store, Instant now)
      : queue_(queue), store_(store), jobs_(queue), load_(now) {}

  // Call each of these after the JobQueue has handled the event.
  void note(const Open& open, const std::string& client, Instant now);
  void note(const CallEnd& end);
  void note_traffic(std::size_t bytes) { load_.note_traffic(bytes); }
  void note(const LogLine& line, Instant now);
  void note_batch_start(Instant now);
  void note_batch_end(const Batch& batch, Duration took, Instant now);
  void note_batch_failure(Instant now);
  void step(Instant now);

  [[nodiscard]] const WorkMeter& meter() const { return meter_; }
  void add_to(telemetry::Observations& observations, bool with_history, Instant now) const;

 private:
  [[nodiscard]] CallTag call_of(const Open& open, const Job& job) const;

  const JobQueue& queue_;
  const Store& store_;
  JobLog jobs_;
  LoadLog load_;
  std::deque<std::pair<LogLine, Instant>> events_;  // the last log lines that a monitor cannot work out for itself
  std::uint64_t events_forgotten_ = 0;
  WorkMeter meter_;
  std::optional<Stamp> being_measured_;  // the job of the running batch, unless that is a filler
  std::optional<Stamp> last_measured_;
  bool is_last_alone_ = false;
};

}  // namespace prorata
