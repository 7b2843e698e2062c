#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "agent/transfer/panel_feed.hpp"
#include "compute/coding/summa_check.hpp"
#include "compute/kernels/kernel.hpp"
#include "consensus/rate_model.hpp"

namespace prorata {

// A holder's part in a product of two stored matrices: it adds each panel's product to its blocks of C, parity and all,
// and then multiplies those by the probes. The evidence stands where a stored shard has its manifest.
class SummaWork {
 public:
  // Of its result, its sums, its evidence and its panels.
  static std::size_t bytes_for(const Open& open, const ShardShape& left);

  // `inputs` need not have been filled until step() is told so.
  SummaWork(const Open& open, std::shared_ptr<const Shard> left, PartReader right, Bytes inputs, Instant now);

  void step(bool has_inputs, Instant now, Outbox& outbox);

  // Sets `blocks` to those that it is for.
  [[nodiscard]] std::optional<Batch> start_batch(const RateModel& rates, std::vector<BlockId>& blocks);
  void finish_batch(const Batch& batch);

  [[nodiscard]] PanelFeed& feed() { return feed_; }
  [[nodiscard]] const PanelFeed& feed() const { return feed_; }
  [[nodiscard]] std::shared_ptr<Shard> result() const { return result_->manifest.empty() ? nullptr : result_; }
  [[nodiscard]] double progress() const;
  [[nodiscard]] double seconds_left(const RateModel& rates) const;

 private:
  [[nodiscard]] Batch probing() const;

  std::shared_ptr<const Shard> left_;
  std::shared_ptr<Shard> result_;
  PanelFeed feed_;
  Bytes held_inputs_;
  SummaInputs inputs_;
  Bytes evidence_;
  Matrix sums_;  // the result so far in float64, if sums_in_float64()
  WeightedSum checksums_;
  std::size_t blocks_done_ = 0;  // with the current panel
  bool has_inputs_ = false;
};

}  // namespace prorata
