#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>

#include "agent/jobs/job.hpp"
#include "agent/jobs/turns.hpp"
#include "agent/storage/store.hpp"
#include "base/limits.hpp"

namespace prorata {

// An agent's open jobs, which take Turns and are admitted within its memory budget. A job that does not
// fit evicts products with later stamps, or is refused as `busy`. All agents use that order, so sinks cannot deadlock.
class JobQueue {
 public:
  static constexpr std::size_t jobs_max = 256;
  static constexpr std::size_t blocks_max = 4 * limits::blocks;  // in all jobs; bookkeeping is outside the budget

  JobQueue(std::string self, std::size_t memory_budget, const Store& store, bool has_accelerator)
      : self_(std::move(self)), memory_budget_(memory_budget), store_(store), has_accelerator_(has_accelerator) {}

  void receive(const Open& open, const Bytes& payload, Instant now, Outbox& outbox);
  void receive(const Receipt& receipt, Instant now, Outbox& outbox);
  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) const;
  void receive(const Sender& from, const Pull& pull, Outbox& outbox) const;
  void receive(const Sender& from, const Read& read, Outbox& outbox) const;
  void close(Stamp id);
  void give_up(Stamp id, Refusal::Reason reason, std::string text, Outbox& outbox);

  // The shards of store jobs that have all their blocks. note_saved() marks such a job as done.
  [[nodiscard]] Shards whole_uploads() const;
  [[nodiscard]] bool has_uploads() const;  // whole or not
  // Whether the Open is for blocks to be stored, and neither repeats nor continues a job that is open.
  [[nodiscard]] bool would_start_storing(const Open& open) const;

  void transfer(const RateModel& rates, Instant now, Outbox& outbox);
  void step(Instant now, Outbox& outbox);

  // Takes a batch from the next job in turn that is not waiting for anything. One batch runs at a time.
  [[nodiscard]] std::optional<Batch> start_batch(const RateModel& rates, Instant now, Outbox& outbox);
  void finish_batch(const Batch& batch, Duration took, Outbox& outbox);
  // The blocks of one-shot products that have arrived since the last call, as in Shard::preloads().
  [[nodiscard]] std::vector<Batch> take_preloads();
  void drop_ended(Instant now, const Outbox& outbox);
  void note_time(bool was_busy, Instant now);  // as for a Job

  // If the budget shrinks, stored blocks beyond it keep serving until they are moved, and no new blocks are accepted.
  void set_budget(std::size_t memory_budget) { memory_budget_ = memory_budget; }

  template <typename Kind = Job>
  [[nodiscard]] Kind* find(Stamp id) const {
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : dynamic_cast<Kind*>(found->second.get());
  }
  [[nodiscard]] std::optional<double> fraction_moved(const Entry& entry) const;  // nullopt unless it is being moved
  [[nodiscard]] std::shared_ptr<Shard> shard_of(Stamp id) const;  // a stored part, an upload or a summa job's result
  [[nodiscard]] const Job* computing() const;
  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] std::size_t size() const { return jobs_.size(); }
  // The seconds of queued work that would be done before a new job of `seconds` ends.
  [[nodiscard]] double backlog(const RateModel& rates, double seconds) const;
  [[nodiscard]] std::size_t memory_used() const;

  [[nodiscard]] std::size_t working_reserve() const { return prorata::working_reserve(memory_budget_); }
  [[nodiscard]] std::size_t excess_bytes() const {
    return minus_or_zero(store_.bytes() + working_reserve(), memory_budget_);
  }

  // The bytes available for a new job's blocks and input (X or a manifest), once running products have ended.
  [[nodiscard]] std::size_t room() const;

 private:
  struct EndedJob {
    Stamp id;
    std::uint64_t sequence = 0;  // of its final Results
    Instant at;
  };

  void admit(const Open& open, Instant now, Outbox& outbox);
  [[nodiscard]] std::optional<PartReader> reader_for(const Open& open);
  [[nodiscard]] bool reserve_memory(JobSetup& setup, MemoryNeeds needs, Outbox& outbox);
  [[nodiscard]] bool make_way(Stamp id, std::size_t bytes, std::size_t blocks, std::size_t budget);
  [[nodiscard]] std::size_t budget_for(const JobSetup& setup, std::size_t least) const;
  [[nodiscard]] bool is_counted_by_store(const Job& job) const;
  [[nodiscard]] std::size_t memory_for_good() const;
  [[nodiscard]] bool was_closed(Stamp id) const;

  std::string self_;
  std::size_t memory_budget_;
  const Store& store_;
  bool has_accelerator_;
  std::map<Stamp, std::unique_ptr<Job>> jobs_;
  Turns turns_;
  std::optional<Instant> last_product_at_;
  std::deque<EndedJob> recently_ended_;
  std::deque<Stamp> recently_closed_;  // a Close can overtake its Open
};

}  // namespace prorata
