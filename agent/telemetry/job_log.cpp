#include "agent/telemetry/job_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

void merge_pairs(google::protobuf::RepeatedPtrField<telemetry::BatchRecord>& batches) {
  for (int pair = 0; (2 * pair) + 1 < batches.size(); ++pair) {
    telemetry::BatchRecord merged = batches[(2 * pair) + 1];
    const telemetry::BatchRecord& first = batches[2 * pair];
    merged.set_start(first.start());
    merged.set_data_blocks(merged.data_blocks() + first.data_blocks());
    merged.set_parity_blocks(merged.parity_blocks() + first.parity_blocks());
    batches[pair] = merged;
  }
  batches.erase(batches.begin() + (batches.size() / 2), batches.end());
}

}  // namespace

void JobLog::note_open(Stamp job, std::string title, Instant started) {
  const Kept& kept = kept_[job] = {.record = std::make_shared<telemetry::JobRecord>(), .started = started};
  kept.record->set_id(fmt::format("{}.{:x}", job.time, job.sink));
  kept.record->set_title(std::move(title));
  forget_old_jobs();
}

void JobLog::note_batch_start(Stamp job, std::size_t data_blocks, std::size_t parity_blocks, Instant now) {
  const auto found = kept_.find(job);
  if (found == kept_.end()) return;
  computing_ = job;
  auto& [record, started] = found->second;
  if (record->batches_size() == batches_max) merge_pairs(*record->mutable_batches());
  telemetry::BatchRecord& batch = *record->add_batches();
  batch.set_start(to_seconds(now - started));
  batch.set_end(batch.start());
  batch.set_data_blocks(data_blocks);
  batch.set_parity_blocks(parity_blocks);
}

void JobLog::note_batch_end(Instant now) {
  const std::optional<Stamp> job = std::exchange(computing_, std::nullopt);
  const auto found = job ? kept_.find(*job) : kept_.end();
  if (found == kept_.end() || found->second.record->batches().empty()) return;
  telemetry::BatchRecord& batch = *found->second.record->mutable_batches()->rbegin();
  batch.set_end(to_seconds(now - found->second.started));
  batch.set_is_finished(queue_.find(found->first) != nullptr);
}

void JobLog::note_summary(Stamp job, const telemetry::JobSummary& summary) {
  if (const auto found = kept_.find(job); found != kept_.end()) *found->second.record->mutable_summary() = summary;
}

void JobLog::add_to(telemetry::Observations& observations, Instant now) const {
  for (std::size_t open = 0; const auto& [job, kept] : kept_) {
    const Job* open_job = queue_.find(job);
    if (open_job != nullptr && ++open > shown_max) continue;
    telemetry::JobRecord& record = *observations.add_jobs() = *kept.record;
    record.set_age(to_seconds(now - kept.started));
    record.set_is_open(open_job != nullptr);
    if (open_job != nullptr) record.set_progress(open_job->progress());
    if (job == computing_ && !record.batches().empty()) record.mutable_batches()->rbegin()->set_end(record.age());
  }
}

void JobLog::forget_old_jobs() {
  const auto has_ended = [&](const auto& entry) { return queue_.find(entry.first) == nullptr; };
  for (auto ended = std::ranges::count_if(kept_, has_ended); std::cmp_greater(ended, shown_max); --ended) {
    kept_.erase(std::ranges::find_if(kept_, has_ended));
  }
}

}  // namespace prorata
