#pragma once

#include "agent/jobs/job.hpp"
#include "agent/transfer/panel_feed.hpp"
#include "compute/coding/summa_check.hpp"

namespace prorata {

// A holder's part in C = A B with both stored. For each panel of B, it adds its blocks of A times the panel to its
// blocks of C, parity included. Then it multiplies its blocks of C by the probes, as evidence for the sink.
class SummaJob final : public Job {
 public:
  static MemoryNeeds needs(const JobSetup& setup, const SummaSpec& spec);
  SummaJob(const JobSetup& setup, const SummaSpec& spec);

  bool serve(const Recipient& to, const Pull& pull, Outbox& outbox) override;
  void transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) override;
  [[nodiscard]] std::optional<Batch> start_batch(const BatchLimit& limit) override;
  void finish_batch(const Batch& batch, Outbox& outbox) override;

  [[nodiscard]] std::shared_ptr<Shard> result() const { return is_done_ ? result_ : nullptr; }
  void keep_only_result();  // frees the panels, if the job is done

  [[nodiscard]] bool is_done() const override { return is_done_; }
  [[nodiscard]] double progress() const override;
  [[nodiscard]] std::optional<std::string> failure() const override { return feed_.reader().failure(); }
  [[nodiscard]] Instant wake_at() const override { return std::min(Job::wake_at(), feed_.wake_at()); }
  [[nodiscard]] double seconds_left(const RateModel& rates) const override;
  [[nodiscard]] std::size_t bytes() const override { return bytes_; }
  [[nodiscard]] std::size_t lasting_bytes() const override {
    return is_done_ ? result_->bytes() + evidence_.size() + input_.size() : bytes_;
  }

 protected:
  void follow(const Receipt& receipt) override { feed_.note_lost(receipt.progress.paces); }
  void take(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) override {
    feed_.receive(from, answer, payload, now);
  }

 private:
  std::size_t bytes_;
  std::shared_ptr<Shard> result_;
  PanelFeed feed_;
  SummaInputs inputs_;
  Bytes evidence_;
  Matrix sums_;  // the result so far in float64, if sums_in_float64()
  WeightedSum checksums_;
  std::size_t blocks_done_ = 0;  // with the current panel
  bool is_done_;
};

}  // namespace prorata
