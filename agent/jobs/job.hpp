#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "agent/jobs/relayout_job.hpp"
#include "agent/jobs/summa_job.hpp"
#include "agent/outbox.hpp"
#include "agent/storage/shard.hpp"
#include "agent/timing.hpp"
#include "agent/transfer/relay.hpp"
#include "compute/kernels/kernel.hpp"
#include "wire/transfer.hpp"

namespace prorata {

// The bytes of one block's result, for an Open that is known to suit `shape`.
std::size_t result_bytes_per_block(const Open& open, const ShardShape& shape);

// Throws Malformed if `open` cannot refer to blocks of this shape.
void validate_open(const Open& open, const ShardShape& shape);

// An agent's side of one job: it pulls what it lacks, computes in the order that follows from the latest
// receipt, and keeps a bounded number of result bytes unacknowledged.
class Job {
 public:
  // `working_bytes` are for results on their way, or for reading the source.
  Job(const Open& open, std::shared_ptr<Shard> shard, std::size_t working_bytes, Instant now,
      std::optional<PartReader> source = {});

  void receive(const Open& open, const Bytes& payload, Instant now);
  void receive(const Receipt& receipt, Instant now);
  void receive(const Pieces& delivery, const Bytes& payload, Instant now);
  void receive(const std::string& from, const Ask& ask);
  void receive(const std::string& from, const Give& give, const Bytes& payload, Instant now);

  // Gets on with what comes from other agents.
  void step_peers(std::optional<double> busy_rate, Instant now, Outbox& outbox);

  // Sends pulls, signs of life and the blocks of a fetch.
  void step(Instant now, Outbox& outbox);

  // The next blocks to compute, if they are here and their results have room.
  [[nodiscard]] std::optional<Batch> start_batch(const RateModel& rates);
  void finish_batch(const Batch& batch, Outbox& outbox);

  void note_agent_worked() { has_worked_ = true; }
  void keep_only_result();  // of a summa job that is done
  void note_saved() { is_saved_ = true; }

  [[nodiscard]] Stamp id() const { return id_; }
  [[nodiscard]] const ShardShape& shape() const { return shard_->shape(); }
  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] bool holds_all() const { return missing_.empty() && (!mover_ || mover_->blocks_left() == 0); }
  [[nodiscard]] bool is_done() const { return is_saved_ || result(); }
  [[nodiscard]] bool is_lasting() const { return action_ == Action::store || action_ == Action::summa; }
  [[nodiscard]] std::shared_ptr<Shard> result() const { return summa_ ? summa_->result() : nullptr; }
  [[nodiscard]] const std::shared_ptr<Shard>& shard() const { return shard_; }
  [[nodiscard]] const SourcePart* source() const { return mover_ ? &mover_->reader().source() : nullptr; }
  [[nodiscard]] std::optional<std::string> failure() const;
  [[nodiscard]] const std::vector<BlockId>& computing() const { return computing_; }
  [[nodiscard]] bool is_computing() const { return !computing_.empty(); }
  [[nodiscard]] bool has_expired(Instant now) const { return now - renewed_ > timing::job_lease; }
  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] double seconds_left(const RateModel& rates) const;  // without a running batch
  [[nodiscard]] std::size_t bytes() const { return working_bytes_ + (owns_shard_ ? shard_->bytes() : 0); }
  [[nodiscard]] std::size_t lasting_bytes() const;  // those that no other job can wait for or evict
  [[nodiscard]] std::size_t columns() const;        // of X
  [[nodiscard]] double progress() const;            // of the whole job; for an upload, of this agent's part

 private:
  struct Unacknowledged {
    std::uint64_t sequence;
    std::size_t bytes;
  };

  [[nodiscard]] std::vector<BlockId> blocks_to_do() const;
  [[nodiscard]] std::size_t unacknowledged_bytes() const;
  [[nodiscard]] bool needs_attachment() const;
  void accept(std::span<const Piece> pieces, const Bytes& payload);
  void pull(bool even_if_empty, Outbox& outbox);
  void send_results(std::span<const BlockId> blocks, const Bytes& results, Outbox& outbox);

  Stamp id_;
  Action action_;
  Arithmetic arithmetic_;
  std::shared_ptr<Shard> shard_;
  Bytes attachment_;
  std::size_t result_window_;
  std::size_t working_bytes_;
  bool owns_shard_;
  std::unique_ptr<Mover> mover_;
  Chunking result_chunking_;
  Download download_;
  Relay relay_;
  std::unique_ptr<SummaWork> summa_;
  std::set<BlockId> missing_;
  bool is_saved_ = false;
  bool has_reported_done_ = false;
  bool has_worked_ = false;
  std::size_t damage_reported_ = 0;  // blocks

  std::uint64_t receipt_sequence_ = 0;
  std::vector<bool> arrived_;
  std::vector<BlockId> order_;
  std::vector<BlockId> computing_;
  std::map<BlockId, std::uint64_t> sent_;  // under which sequence number; forgotten once that is acknowledged
  std::deque<Unacknowledged> unacknowledged_;
  Instant renewed_;
  Instant tick_at_;
};

}  // namespace prorata
