#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agent/consensus_runner.hpp"
#include "agent/jobs/job_queue.hpp"
#include "agent/outbox.hpp"
#include "agent/storage/commit_participant.hpp"
#include "agent/storage/maintenance.hpp"
#include "agent/storage/preloader.hpp"
#include "agent/storage/scrubber.hpp"
#include "agent/storage/store.hpp"
#include "agent/storage/storing_state.hpp"
#include "agent/sustained_rate_probe.hpp"
#include "agent/telemetry/recorder.hpp"
#include "consensus/membership.hpp"
#include "wire/counter_limit.hpp"

namespace prorata {

struct AgentSettings {
  Member self;
  Roster roster;
  RateModel rates;
  std::size_t memory_budget = 0;
  std::size_t threads = 1;
  std::string kernel;
  std::uint64_t file_digest = 0;
  MaintenanceSettings maintenance{};
  std::vector<std::uint64_t> start_digests{};  // of the settings that only a restart changes
  std::string simd{};
  bool stores = true;
  std::string device = "cpu";  // as in the cluster file
  std::string device_name{};

  [[nodiscard]] bool has_accelerator() const { return device != "cpu"; }
};

// What rereading the cluster file can change.
struct Revision {
  Roster roster;
  std::optional<double> capacity;  // work per second; only for an agent that started with a declared capacity
  std::size_t memory_budget = 0;
  std::uint64_t file_digest = 0;
  MaintenanceSettings maintenance{};
  bool stores = true;
};

// All that an agent decides, with no sockets, threads or clock. The daemon and the simulation drive it alike:
// hand it whatever has happened, call step(), and do what that returns.
class Agent {
 public:
  struct Effects {
    std::vector<Envelope> send;
    std::optional<Batch> compute;  // to be handed back to finish_batch() or fail_batch()
    double batch_seconds = 0;      // that it is expected to take
    bool is_batch_brief = false;   // so that the caller may as well compute it before its next look at the messages
    std::vector<Batch> preload{};  // blocks to copy to the accelerator in the background
    std::vector<DiskOrder> disk;   // each to be handed back to finish_disk_order()
    std::vector<LogLine> log;
    Instant wake_at;
  };

  // `restored` is what its state directory holds, if it has one.
  Agent(AgentSettings settings, Instant now, std::optional<Restored> restored = {});
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() = default;

  void receive(const Message& message, Instant now);
  void finish_batch(const Batch& batch, Instant now);
  void fail_batch(const std::string& why, Instant now);  // refuses its job
  void finish_disk_order(const DiskOrder& order, const std::optional<std::string>& failure, Instant now);
  void count_rejection(const std::string& what, Instant now);
  void revise(Revision revision, Instant now);

  // Raises the logical clock to the time of day, so that writes on agents that have not met are ordered by time.
  void note_time_of_day(std::chrono::microseconds since_epoch);

  void note_keys(std::uint64_t digest) { keys_digest_ = digest; }
  void note(Level level, std::string text) { outbox_.note(level, std::move(text)); }
  [[nodiscard]] Effects step(Instant now);

  // The messages that have come up since step(). After a brief batch, this gets its results out sooner than a step.
  [[nodiscard]] std::vector<Envelope> take_envelopes();
  // The messages to send on shutdown, so that the other agents form a new view at once.
  [[nodiscard]] std::vector<Envelope> farewell();

  [[nodiscard]] Status status() const;
  [[nodiscard]] const Job* computing() const { return jobs_.computing(); }
  [[nodiscard]] double share() const { return consensus_.share(); }
  [[nodiscard]] const View& view() const { return membership_.view(); }
  [[nodiscard]] const Store& store() const { return store_; }
  [[nodiscard]] const JobQueue& jobs() const { return jobs_; }
  [[nodiscard]] const Maintenance& maintenance() const { return maintenance_; }
  using Link = std::pair<std::string, std::optional<Duration>>;  // an out-neighbour, and the round trip to it
  [[nodiscard]] std::vector<Link> links() const;
  [[nodiscard]] const WorkMeter::Totals& totals() const { return recorder_.meter().totals(); }

 private:
  struct FinishedBatch {
    std::optional<WorkKind> kind;
    Duration took{};
    Instant ended;
  };

  void handle(const Heartbeat& heartbeat, const Message& message);
  void handle(const View& view, const Message& message);
  void handle(const Gossip& gossip, const Message& message);
  void handle(const Farewell& farewell, const Message& message);
  void handle(const CatalogDigests& digests, const Message& message);
  void handle(const CatalogUpdate& update, const Message& message);
  void handle(const Probe& probe, const Message& message);
  void handle(const Inspect& inspect, const Message& message);
  void handle(const Echo& echo, const Message& message);
  void handle(const Propose& proposal, const Message& message);
  void handle(const List& list, const Message& message);
  void handle(const CommitRequest& request, const Message& message);
  void handle(const Open& open, const Message& message);
  void handle(const Receipt& receipt, const Message& message);
  void handle(const Pull& pull, const Message& message);
  void handle(const Read& read, const Message& message);
  void handle(const Pieces& answer, const Message& message);
  void handle(const Close& close, const Message& message);
  void handle(const CallEnd& end, const Message& message);
  void handle(const Drain& drain, const Message& message);

  [[nodiscard]] double backlog(double seconds = infinity) const;  // as in JobQueue
  void read_clock(Instant now);
  [[nodiscard]] bool address(Envelope& envelope) const;
  [[nodiscard]] std::optional<Batch> next_batch();
  [[nodiscard]] bool is_brief(const Batch& batch) const;
  void step_membership();
  void follow_view();

  AgentSettings settings_;
  AwakeClock clock_;
  Instant real_now_;
  Instant now_;              // by clock_
  Instant wake_at_ = never;  // by clock_
  Membership membership_;
  ConsensusRunner consensus_;
  Store store_;
  StoringState storing_;
  JobQueue jobs_;
  SustainedRateProbe rate_probe_;
  Recorder recorder_;
  Outbox outbox_;
  CommitParticipant commits_;
  Maintenance maintenance_;
  Scrubber scrubber_;
  Preloader preloader_;
  std::vector<Message> to_itself_;
  CounterLimit counter_limit_;
  std::uint64_t logical_time_ = 0;
  std::uint64_t keys_digest_ = 0;
  std::vector<Member> logged_members_;
  std::optional<Instant> batch_started_;  // in real time, since being stopped is part of being slow
  double batch_seconds_ = 0;              // the expected duration of the running batch
  FinishedBatch last_batch_;
  Instant may_warn_of_batch_at_;
  Instant last_job_seen_;
  std::uint64_t rejected_messages_ = 0;
  Instant may_warn_at_;
};

}  // namespace prorata
