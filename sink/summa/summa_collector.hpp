#pragma once

#include <cstdint>
#include <map>

#include "compute/coding/summa_check.hpp"
#include "sink/runtime/open_job.hpp"
#include "sink/runtime/spawned.hpp"

namespace prorata {

// The sink's side of a summa job: it waits for the holders to finish, and tests the evidence of each.
class SummaCollector {
 public:
  SummaCollector(Session& session, JobPlan plan, SummaCheck& check);

  // Waits until every stripe has k checked blocks and no other holder is nearly done. Returns false if that cannot be.
  Task<bool> run();

  // Renews the job's lease so that the agents keep their results, until the task is destroyed.
  Task<void> keep_open();

  [[nodiscard]] SourcePart result() const;  // with the blocks that passed
  [[nodiscard]] bool has_passed(HolderId holder) const { return verdicts_[holder] == Verdict::right; }
  [[nodiscard]] bool was_wrong(HolderId holder) const { return verdicts_[holder] == Verdict::wrong; }
  [[nodiscard]] std::size_t holders_passed() const;
  void discard(HolderId holder) { verdicts_[holder] = Verdict::gone; }  // as when it has restarted
  void close_unfinished();
  void add_to(Report& report) const;

  [[nodiscard]] OpenJob& job() { return job_; }
  [[nodiscard]] bool has_seen_wrong_numbers() const;
  [[nodiscard]] bool has_lost_results() const;  // as when agents gave up on a sink that was suspended

 private:
  enum class Verdict : std::uint8_t { pending, right, wrong, gone };

  Task<void> exchange();
  void judge(HolderId holder);
  Task<Verdict> examine(HolderId holder);
  [[nodiscard]] bool is_right(BlockId block) const;
  [[nodiscard]] bool may_yet_pass(HolderId holder) const;
  [[nodiscard]] bool is_any_worth_waiting_for(Instant enough_at) const;

  Session& session_;
  SummaCheck& check_;
  OpenJob job_;
  Instant started_;
  ByHolder<Verdict> verdicts_;
  ByHolder<double> seconds_;
  std::map<HolderId, Spawned<Verdict>> examinations_;
};

}  // namespace prorata
