#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compute/coding/encoder.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// Who holds the blocks of a layout.
struct Holders {
  const Layout& layout;
  ByHolder<std::optional<NodeId>> nodes;  // nullopt if the cluster file lacks the holder
  ByHolder<std::string> names;

  static Holders called(const Session& session, const Layout& layout, std::vector<std::string> names);
  static Holders at(const Session& session, const Layout& layout, std::span<const NodeId> nodes);
};

inline ShardShape shape_of(const Layout& layout, HolderId holder, const MatrixMetadata& metadata) {
  return {.layout = layout,
          .holder = holder,
          .precision = metadata.precision,
          .depth = metadata.columns,
          .packing = metadata.packing};
}

// All that a sink needs to open a job of any kind, and to serve its pulls.
struct JobPlan {
  Holders holders;
  std::function<JobSpec(HolderId holder)> spec_for;
  std::size_t piece_bytes = 0;
  ByHolder<Bytes> inputs{};       // the JobInput of each holder, or one for all
  Encoder* encoder = nullptr;     // which makes the new blocks, if the sink supplies any
  std::set<HolderId> left_out{};  // who get no message, and count as lost

  [[nodiscard]] const Bytes& input_for(HolderId holder) const {
    return inputs[inputs.size() == 1 ? HolderId() : holder];
  }
};

// The sink's side of one job. It sends Open, serves the holders' Pulls, renews the lease with receipts, and sends Close
// when destroyed. The owner loops over refresh(), publish_due() and take(), and handles any Results.
class OpenJob {
 public:
  OpenJob(Session& session, JobPlan plan, Wanted wanted = Wanted::soonest);
  OpenJob(const OpenJob&) = delete;
  OpenJob& operator=(const OpenJob&) = delete;
  ~OpenJob();

  // Handles a message if it concerns this job. Returns the sending holder if the message is Results.
  std::optional<HolderId> take(const NodeMessage& incoming);
  // The holder that sent a message of any kind, if it has restarted since take() last heard from it.
  [[nodiscard]] std::optional<HolderId> restarted_sender_of(const NodeMessage& incoming) const;

  // Brings the clock and the lost holders in `progress` up to date. Throws ClusterError if the job has stalled.
  void refresh();

  // What a holder needs to know, beyond what has arrived.
  enum class Need : std::uint8_t {
    nothing,  // it has no work, so if it has ended the job it gets no message
    work,
    paces,  // to work out its order, or to know who is lost
  };

  // Sends `progress` to a holder, as an Open if it does not have the job.
  void publish(HolderId holder, Need need);
  void publish_due(Need need = Need::nothing);
  // Call it once the final Results of a holder have been taken in.
  void note_ended(HolderId holder, bool has_more_to_do);
  [[nodiscard]] bool is_receipt_due(HolderId holder) const;
  [[nodiscard]] bool is_any_receipt_due() const;

  // For monitors: the product has passed, with this many blocks of each holder rebuilt.
  void note_rebuilt(std::span<const std::size_t> blocks) const;

  // Keeps the destructor from sending Close, as for an upload that is about to be published.
  void release() { is_released_ = true; }

  [[nodiscard]] Stamp id() const { return id_; }
  [[nodiscard]] const Holders& holders() const { return plan_.holders; }
  [[nodiscard]] std::size_t piece_bytes() const { return plan_.piece_bytes; }

  // From the holder's latest JobStatus, in a store or SUMMA job.
  [[nodiscard]] bool is_done(HolderId holder) const { return holders_[holder].is_done; }
  [[nodiscard]] double fraction_done(HolderId holder) const { return holders_[holder].progress; }

  // A copy of `progress` in which only the holders that cannot return to this job count as lost.
  [[nodiscard]] Progress progress_at_best() const;

  [[nodiscard]] std::set<NodeId> refusers(std::optional<Refusal::Reason> reason = {}) const;
  [[nodiscard]] bool has_refused(HolderId holder) const { return holders_[holder].refusal.has_value(); }
  [[nodiscard]] std::string describe_loss(HolderId holder) const;  // empty if it serves all its blocks
  [[nodiscard]] std::string describe_lost() const;

  Progress progress;

 private:
  struct Holder {
    std::uint64_t incarnation = 0;
    std::uint64_t acknowledged = 0;
    std::uint64_t latest_status = 0;
    std::optional<Instant> opened_at;
    Instant receipt_due;
    bool is_done = false;
    double progress = 0;
    bool has_ended = false;
    bool needs_paces = false;
    std::optional<Refusal> refusal;
    TimeLedger::Service service;
  };

  [[nodiscard]] std::optional<NodeId> node_of(HolderId holder) const;
  void send_open(HolderId holder, NodeId node);
  [[nodiscard]] Receipt receipt_for(HolderId holder);
  void serve(HolderId holder, NodeId node, const Pull& pull);
  void note(HolderId holder, const JobStatus& status);
  void note(HolderId holder, NodeId node, const Refusal& refusal);

  Session& session_;
  JobPlan plan_;
  Stamp id_;
  Instant started_;
  Instant moved_at_;
  ByHolder<Holder> holders_;
  std::uint64_t last_sequence_ = 0;
  bool is_released_ = false;
  TimeLedger::Scope stage_;
};

}  // namespace prorata
