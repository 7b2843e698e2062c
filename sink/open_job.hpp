#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compute/encoder.hpp"
#include "sink/session.hpp"

namespace prorata {

struct JobSpec {
  Action action = Action::multiply;
  const Layout& layout;
  std::vector<std::optional<std::size_t>> nodes;  // by holder; none if the cluster file lacks it
  std::vector<std::string> names;                 // by holder
  std::variant<Stamp, Encoder*> blocks;           // a stored part, or where new blocks come from
  Bytes attachment;
};

// The sink's side of one job with its holders: opens it, serves their pulls, keeps the lease, and closes it
// when destroyed. What to do with results is the caller's business.
class OpenJob {
 public:
  // With no byte moved and no batch finished for this long, something is stuck that still answers.
  static constexpr Duration stall_max = 10min;

  OpenJob(Session& session, JobSpec spec, Wanted wanted = Wanted::soonest);
  OpenJob(const OpenJob&) = delete;
  OpenJob& operator=(const OpenJob&) = delete;
  ~OpenJob();

  // Deals with a letter that concerns this job. If that brings results, returns whose they are.
  std::optional<std::size_t> take(const Letter& letter);

  // Brings the clock and the lost holders in `progress` up to date. Throws ClusterError if the job has stalled.
  void refresh();

  // Sends `progress` to a holder; the first time, as the Open.
  void publish(std::size_t holder);
  [[nodiscard]] bool is_receipt_due(std::size_t holder) const;

  // Leaves the job to the agents, as for an upload that is about to be published.
  void release() { is_released_ = true; }

  [[nodiscard]] Stamp id() const { return id_; }
  [[nodiscard]] const JobSpec& spec() const { return spec_; }
  [[nodiscard]] std::uint64_t last_receipt() const { return last_sequence_; }

  // Whether every holder had all its blocks when it saw a receipt later than that one.
  [[nodiscard]] bool is_held_after(std::uint64_t receipt) const;

  [[nodiscard]] std::size_t bytes_served() const { return bytes_served_; }
  [[nodiscard]] std::string describe_lost() const;
  void add_refusers_to(std::set<std::size_t>& nodes) const;

  Progress progress;
  std::optional<Ending> ending;  // goes out with the Close

 private:
  struct Holder {
    std::uint64_t incarnation = 0;
    std::uint64_t acknowledged = 0;
    std::optional<Instant> opened_at;
    Instant receipt_due;
    std::uint64_t holds_all_as_of = 0;
    std::optional<std::string> refusal;
  };

  void send_open(std::size_t holder, std::size_t node);
  [[nodiscard]] Receipt receipt_for(std::size_t holder);
  void serve(std::size_t holder, std::size_t node, const Pull& pull);
  void note(std::size_t holder, std::size_t node, const Refusal& refusal);

  Session& session_;
  JobSpec spec_;
  Stamp id_;
  Instant started_;
  Instant moved_at_;
  std::vector<Holder> holders_;
  std::uint64_t last_sequence_ = 0;
  std::size_t bytes_served_ = 0;
  bool is_released_ = false;
};

// The holders' nodes and names, for a job on new blocks.
JobSpec upload_spec(const Session& session, Action action, const Layout& layout, std::span<const std::size_t> nodes,
                    Encoder& encoder, Bytes attached);

}  // namespace prorata
