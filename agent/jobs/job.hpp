#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/jobs/batch_size.hpp"
#include "agent/transfer/download.hpp"
#include "agent/transfer/part_reader.hpp"
#include "compute/blocks/batch.hpp"

namespace prorata {

// The memory that a job asks for, besides its JobInput.
struct MemoryNeeds {
  std::size_t kept = 0;           // for as long as it runs
  std::size_t least_working = 0;  // the least for results in flight, or for reading a source; more helps
  bool is_indivisible = false;    // its X has one column, so the sink cannot ask for less
};

struct JobSetup {
  const Open& open;
  const ShardShape& shape;
  std::shared_ptr<Shard> shard;      // has `shape`; for new blocks, null until the job is admitted
  std::optional<PartReader> source;  // for the kinds that read another part
  std::shared_ptr<Shard> earlier{};  // of the upload that this one continues
  std::size_t working_bytes = 0;
  bool has_accelerator = false;
  Instant now;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only the kinds with a source call it
  [[nodiscard]] const PartReader& reader() const { return source.value(); }
};

// An agent's side of one job. This class keeps the lease, gets the JobInput and reports to the sink. Each kind of
// JobSpec has a subclass, which also has a static needs() that validates the Open. JobQueue::admit() picks among them.
class Job {
 public:
  static constexpr std::size_t pieces_max = std::size_t{1} << 20;  // of one object, since each takes bookkeeping

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  void receive(const Open& open, const Bytes& payload, Instant now);
  void receive(const Receipt& receipt, Instant now);
  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now);
  // Returns false if the job has no such content.
  virtual bool serve(const Recipient& /*to*/, const Pull& /*pull*/, Outbox& /*outbox*/) { return false; }

  // Pulls and sends what is due. `busy_rate` is the agent's rate if it is busy with products, and otherwise nullopt.
  virtual void transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) = 0;
  // Sends a JobStatus if there is news or a tick has passed.
  void report(Instant now, Outbox& outbox);

  // The next blocks to compute, if all that they need is here.
  [[nodiscard]] virtual std::optional<Batch> start_batch(const BatchLimit& /*limit*/) { return std::nullopt; }
  virtual void finish_batch(const Batch& /*batch*/, Outbox& /*outbox*/) {}
  // For an accelerator: the blocks of this job alone that have become whole since the last call.
  [[nodiscard]] virtual std::vector<BlockId> take_new_blocks() { return {}; }
  void note_agent_worked() { has_worked_ = true; }
  // Counts the time since the last call towards the AgentTimes.
  void note_time(bool was_agent_busy, Instant now);

  [[nodiscard]] Stamp id() const { return id_; }
  [[nodiscard]] const ShardShape& shape() const { return shard_->shape(); }
  [[nodiscard]] const std::shared_ptr<Shard>& shard() const { return shard_; }
  [[nodiscard]] const std::vector<BlockId>& computing() const { return computing_; }
  [[nodiscard]] bool has_expired(Instant now) const { return now - renewed_ > timing::job_lease; }

  [[nodiscard]] virtual bool is_done() const { return false; }  // as in a JobStatus
  [[nodiscard]] bool has_ended() const { return has_ended_; }   // without waiting for a Close
  [[nodiscard]] virtual double progress() const = 0;
  [[nodiscard]] virtual std::optional<std::string> failure() const { return failure_; }
  [[nodiscard]] virtual Instant wake_at() const { return tick_at_; }
  [[nodiscard]] virtual double seconds_left(const RateModel& /*rates*/) const { return 0; }  // besides a running batch
  [[nodiscard]] virtual std::size_t bytes() const = 0;
  // The part of bytes() that no other job can wait for or evict. Only jobs that keep their blocks have any.
  [[nodiscard]] virtual std::size_t lasting_bytes() const { return 0; }

 protected:
  explicit Job(const JobSetup& setup, std::optional<Strips> input_strips = {});

  virtual void follow(const Receipt& /*receipt*/) {}  // called only for a receipt newer than all earlier ones
  virtual void take(const Sender& /*from*/, const Pieces& /*answer*/, const Bytes& /*payload*/, Instant /*now*/) {}
  virtual void tick(Outbox& /*outbox*/) {}

  // Call it for each new block once it is whole. If the block is not safe to multiply, it is not used and the job
  // fails.
  void validate(BlockId block);
  [[nodiscard]] bool has_input() const { return input_download_.missing() == 0; }

  Stamp id_;
  std::shared_ptr<Shard> shard_;
  std::size_t working_bytes_;
  Bytes input_;
  Download input_download_;
  std::vector<BlockId> computing_;
  AgentTimes times_;
  bool is_window_full_ = false;  // so that no batch can start
  bool was_input_inline_ = false;
  bool has_ended_ = false;

 private:
  std::optional<std::string> failure_;
  bool has_worked_ = false;
  bool has_reported_done_ = false;
  std::size_t damage_reported_ = 0;  // blocks
  std::uint64_t receipt_sequence_ = 0;
  Instant renewed_;
  Instant tick_at_;
  Instant timed_until_;
};

// Throws Malformed unless the receipt is for a job with this layout.
void validate_receipt(const Receipt& receipt, const Layout& layout);

}  // namespace prorata
