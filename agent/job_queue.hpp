#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "agent/job.hpp"
#include "agent/store.hpp"
#include "base/limits.hpp"

namespace prorata {

// An agent's open jobs, in the order of their stamps, within its memory budget.
class JobQueue {
 public:
  static constexpr std::size_t jobs_max = 256;
  static constexpr std::size_t blocks_max = 4 * limits::blocks;  // in all jobs; they take memory outside the budget
  static constexpr Duration in_doubt_max = 10min;

  JobQueue(std::size_t memory_budget, const Store& store) : memory_budget_(memory_budget), store_(store) {}

  void receive(const Open& open, const Bytes& payload, const View& view, Instant now, Outbox& outbox);
  void receive(const Receipt& receipt, Instant now, Outbox& outbox);
  void receive(const Pieces& delivery, const Bytes& payload, Instant now);
  void close(Stamp id);

  // Whether the upload is whole, and so recently renewed that every other holder must still have its own.
  [[nodiscard]] bool may_commit(Stamp id, Instant now) const;

  // Closes a store job, and returns its shard if the upload was complete.
  std::shared_ptr<Shard> conclude_upload(Stamp id);

  void step(const View& view, Instant now, Outbox& outbox);

  // From the earliest job that is not waiting for anything. One batch runs at a time.
  [[nodiscard]] std::optional<Batch> start_batch(const RateModel& rates, Outbox& outbox);
  void finish_batch(const Batch& batch, Outbox& outbox);

  // What is held beyond a smaller budget stays, and keeps new jobs out.
  void set_budget(std::size_t memory_budget) { memory_budget_ = memory_budget; }

  [[nodiscard]] const Job* find(Stamp id) const;
  [[nodiscard]] const Job* computing() const;
  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] std::size_t size() const { return jobs_.size(); }
  [[nodiscard]] double backlog(const RateModel& rates) const;  // seconds
  [[nodiscard]] std::size_t memory_used() const;

  // What a new job's blocks and attachment could have, once running products have ended.
  [[nodiscard]] std::size_t room() const;

 private:
  struct Slot {
    Job job;
    std::vector<Member> members_at_open;  // of a store job
    std::optional<Instant> in_doubt_since;
  };

  void admit(const Open& open, const View& view, Instant now, Outbox& outbox);
  [[nodiscard]] bool make_way(Stamp id, std::size_t bytes, std::size_t blocks);
  [[nodiscard]] std::size_t memory_for_good() const;
  [[nodiscard]] bool was_closed(Stamp id) const;

  std::size_t memory_budget_;
  const Store& store_;
  std::map<Stamp, Slot> jobs_;
  std::deque<Stamp> recently_closed_;  // a Close can overtake its Open
};

}  // namespace prorata
