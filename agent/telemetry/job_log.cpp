#include "agent/telemetry/job_log.hpp"

#include <algorithm>
#include <utility>

namespace prorata {
namespace {

void merge_pairs(std::vector<BatchRecord>& batches) {
  for (std::size_t pair = 0; (2 * pair) + 1 < batches.size(); ++pair) {
    BatchRecord merged = batches[(2 * pair) + 1];
    const BatchRecord& first = batches[2 * pair];
    merged.start = first.start;
    merged.data_blocks += first.data_blocks;
    merged.parity_blocks += first.parity_blocks;
    batches[pair] = merged;
  }
  batches.resize(batches.size() / 2);
}

}  // namespace

void JobLog::note_open(Stamp job, std::string title, Instant started) {
  Kept& kept = kept_[job];
  kept.record.id = job;
  kept.record.title = std::move(title);
  kept.started = started;
  forget_old_jobs();
}

void JobLog::note_batch_start(Stamp job, std::size_t data_blocks, std::size_t parity_blocks, Instant now) {
  const auto found = kept_.find(job);
  if (found == kept_.end()) return;
  computing_ = job;
  auto& [record, started] = found->second;
  if (record.batches.size() == batches_max) merge_pairs(record.batches);
  const double start = to_seconds(now - started);
  record.batches.push_back({.start = start, .end = start, .data_blocks = data_blocks, .parity_blocks = parity_blocks});
}

void JobLog::note_batch_end(Instant now) {
  const std::optional<Stamp> job = std::exchange(computing_, std::nullopt);
  const auto found = job ? kept_.find(*job) : kept_.end();
  if (found == kept_.end() || found->second.record.batches.empty()) return;
  BatchRecord& batch = found->second.record.batches.back();
  batch.end = to_seconds(now - found->second.started);
  batch.is_finished = queue_.find(found->first) != nullptr;
}

void JobLog::note_ending(Stamp job, JobSummary ending) {
  if (const auto found = kept_.find(job); found != kept_.end()) found->second.record.ending = std::move(ending);
}

std::vector<JobRecord> JobLog::records(Instant now) const {
  std::vector<JobRecord> records;
  std::size_t open = 0;
  for (const auto& [job, kept] : kept_) {
    const Job* open_job = queue_.find(job);
    if (open_job != nullptr && ++open > shown_max) continue;
    JobRecord& record = records.emplace_back(kept.record);
    record.age = to_seconds(now - kept.started);
    record.is_open = open_job != nullptr;
    if (open_job != nullptr) record.progress = open_job->progress();
    if (job == computing_ && !record.batches.empty()) record.batches.back().end = record.age;
  }
  return records;
}

void JobLog::forget_old_jobs() {
  const auto has_ended = [&](const auto& entry) { return queue_.find(entry.first) == nullptr; };
  for (auto ended = std::ranges::count_if(kept_, has_ended); std::cmp_greater(ended, shown_max); --ended) {
    kept_.erase(std::ranges::find_if(kept_, has_ended));
  }
}

}  // namespace prorata
