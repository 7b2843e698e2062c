#pragma once

#include <map>
#include <vector>

#include "agent/jobs/result_jobs.hpp"

namespace prorata {

// A holder's part in one round of a transposed product. It adds up one group of blocks at a time, in as many batches as
// that takes, and sends the group's partial sum whole.
class TransposeJob final : public ResultJob {
 public:
  static MemoryNeeds needs(const JobSetup& setup, const TransposeSpec& spec);
  static std::size_t columns_of(const ShardShape& shape, const TransposeSpec& spec);
  TransposeJob(const JobSetup& setup, const TransposeSpec& spec);

  void transfer(std::optional<double> /*busy_rate*/, Instant now, Outbox& outbox) override {
    input_download_.pull(single_object, now, outbox);
  }
  [[nodiscard]] std::optional<Batch> start_batch(const BatchLimit& limit) override;
  void finish_batch(const Batch& batch, Outbox& outbox) override;

  [[nodiscard]] double seconds_left(const RateModel& rates) const override;
  [[nodiscard]] std::size_t bytes() const override { return working_bytes_ + input_.size(); }

 protected:
  [[nodiscard]] std::vector<BlockId> order_by(const Progress& progress) const override;

 private:
  struct Group {
    std::vector<BlockId> blocks;
    std::size_t first_row = 0;  // of the weights
  };

  Arithmetic arithmetic_;
  Matrix weights_;
  std::map<BlockId, Group> groups_;  // by their first blocks
  BlockId current_ = 0;              // the group that `sum_` belongs to
  std::size_t blocks_added_ = 0;
  Matrix sum_;
};

}  // namespace prorata
