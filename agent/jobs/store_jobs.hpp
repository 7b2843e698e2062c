#pragma once

#include <deque>

#include "agent/jobs/job.hpp"
#include "compute/blocks/block_sum.hpp"

namespace prorata {

// Fills a shard that is to be stored. The job's input is the part's manifest, and it is done once the shard is on disk.
class StoreJob : public Job {
 public:
  [[nodiscard]] bool is_filled() const { return has_input() && blocks_left() == 0; }
  [[nodiscard]] virtual bool is_last() const { return true; }  // as in an UploadSpec
  // An append may be offered at one place after another, each time as a later revision. Returns whether `revision` is
  // later than all that were offered or withdrawn before.
  bool note_offer(Stamp revision) { return std::exchange(offered_, std::max(offered_, revision)) < revision; }
  void note_saved() { is_saved_ = true; }

  [[nodiscard]] bool is_done() const override { return is_last() ? is_saved_ : is_filled(); }
  [[nodiscard]] double progress() const override {
    return 1 - (real(input_download_.missing() + blocks_left()) / real(shard_->blocks().size() + 1));
  }
  [[nodiscard]] std::size_t bytes() const override { return working_bytes_ + shard_->bytes(); }
  [[nodiscard]] std::size_t lasting_bytes() const override { return bytes(); }

 protected:
  explicit StoreJob(const JobSetup& setup) : Job(setup) { shard_->manifest = input_; }
  [[nodiscard]] virtual std::size_t blocks_left() const = 0;

 private:
  bool is_saved_ = false;
  Stamp offered_;
};

class UploadJob final : public StoreJob {
 public:
  static MemoryNeeds needs(const JobSetup& setup, const UploadSpec& spec);
  UploadJob(const JobSetup& setup, const UploadSpec& spec);

  [[nodiscard]] bool is_last() const override { return is_last_; }

  void transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) override;

 protected:
  void take(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) override {
    blocks_.receive(from, answer, payload, now);
  }
  [[nodiscard]] std::size_t blocks_left() const override { return blocks_.missing(); }

 private:
  bool is_last_;
  std::vector<BlockId> new_blocks_;
  Download blocks_;
};

// Makes the blocks from the old layout's, wherever those are. Blocks that this agent already holds are borrowed.
class RelayoutJob final : public StoreJob {
 public:
  static MemoryNeeds needs(const JobSetup& setup, const RelayoutSpec& spec);
  RelayoutJob(const JobSetup& setup, const RelayoutSpec& spec);

  void transfer(std::optional<double> busy_rate, Instant now, Outbox& outbox) override;

  [[nodiscard]] Stamp old_part() const { return reader_.source().part; }
  [[nodiscard]] std::optional<std::string> failure() const override;
  [[nodiscard]] Instant wake_at() const override;

 protected:
  void take(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) override {
    reader_.receive(from, answer, payload, now);
  }
  [[nodiscard]] std::size_t blocks_left() const override { return to_make_.size() + to_verify_.size(); }

 private:
  void verify_some();
  void add(const Bytes& data);

  PartReader reader_;
  std::deque<std::pair<BlockId, BlockId>> to_verify_;  // borrowed blocks, each with its number in the old layout
  bool has_borrowed_damage_ = false;
  std::deque<BlockId> to_make_;
  std::size_t added_ = 0;  // how many data blocks `sum_` has for the first of `to_make_`
  BlockSum sum_;
  Instant turn_began_;
  std::size_t bytes_before_turn_ = 0;
  std::optional<Instant> wake_at_;  // if set, overrides reader_.wake_at()
};

}  // namespace prorata
