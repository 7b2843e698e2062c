#pragma once

#include <map>

#include "agent/jobs/job.hpp"
#include "agent/transfer/relay.hpp"

namespace prorata {

// A job that returns a result for each block. It works in the order that follows from the latest receipt, and keeps
// the bytes that the sink has not acknowledged within a window.
class ResultJob : public Job {
 public:
  [[nodiscard]] double progress() const override;  // of the whole job, on all holders

 protected:
  static MemoryNeeds needs_for_results(const JobSetup& setup, std::size_t kept, std::size_t result_bytes);
  ResultJob(const JobSetup& setup, Chunking results, std::optional<Strips> input_strips = {});

  // The blocks whose results are still wanted, in order.
  [[nodiscard]] virtual std::vector<BlockId> order_by(const Progress& progress) const = 0;

  void follow(const Receipt& receipt) override;
  void tick(Outbox& outbox) override;
  void send_results(std::span<const BlockId> blocks, const Bytes& results, Outbox& outbox);

  [[nodiscard]] std::vector<BlockId> blocks_to_do() const;
  [[nodiscard]] std::size_t unacknowledged_bytes() const;
  // Whether so many more bytes of results may be under way. If not, the wait counts as one for the sink.
  [[nodiscard]] bool fits_window(std::size_t bytes);

  Chunking chunking_;  // of the results
  std::size_t window_bytes_;
  std::vector<BlockId> order_;

 private:
  bool may_end_early_;  // its blocks are stored, and it has sent nothing yet
  ByBlock<bool> arrived_;
  std::map<ObjectId, std::uint64_t> sent_;               // by block: its sequence number, until that is acknowledged
  std::map<std::uint64_t, std::size_t> unacknowledged_;  // bytes, by sequence number
};

// Multiplies stored blocks by X, or new ones as they come in.
class MultiplyJob final : public ResultJob {
 public:
  static MemoryNeeds needs(const JobSetup& setup, const MultiplySpec& spec);
  MultiplyJob(const JobSetup& setup, const MultiplySpec& spec);

  bool serve(const Recipient& to, const Pull& pull, Outbox& outbox) override;
  void transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) override;
  [[nodiscard]] std::optional<Batch> start_batch(const BatchLimit& limit) override;
  void finish_batch(const Batch& batch, Outbox& outbox) override;
  [[nodiscard]] std::vector<BlockId> take_new_blocks() override { return std::exchange(new_blocks_, {}); }

  [[nodiscard]] Instant wake_at() const override { return std::min(Job::wake_at(), relay_.wake_at()); }
  [[nodiscard]] double seconds_left(const RateModel& rates) const override;
  [[nodiscard]] std::size_t bytes() const override { return working_bytes_ + input_.size() + new_bytes_; }

 protected:
  [[nodiscard]] std::vector<BlockId> order_by(const Progress& progress) const override;
  void take(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) override;

 private:
  void note_whole(BlockId block);
  [[nodiscard]] std::size_t blocks_to_wait_for() const;

  Matrix x_;
  std::optional<Strips> x_strips_;
  Arithmetic arithmetic_;
  bool has_accelerator_;
  std::vector<BlockId> new_blocks_;
  std::size_t new_bytes_;  // of blocks that are not stored
  Download blocks_;
  Relay relay_;
};

}  // namespace prorata
