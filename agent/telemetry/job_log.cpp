#include "agent/telemetry/job_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

constexpr double elapsed_seconds_max = 1e6;
constexpr std::ptrdiff_t repeats_kept = 3;  // since the latest may have no summary yet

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

void JobLog::note_open(Stamp job, const CallTag& call, const std::string& client, Instant now) {
  const Stamp id = calls_[job] = {.time = call.time, .sink = job.sink};
  if (kept_.contains(id)) return;
  const Kept& kept = kept_[id] = {.record = std::make_shared<telemetry::JobRecord>(),
                                  .started = now - from_seconds(std::min(call.elapsed, elapsed_seconds_max)),
                                  .work = call.work,
                                  .open_until = now};
  kept.record->set_id(fmt::format("{}.{:x}", id.time, id.sink));
  kept.record->set_title(call.title);
  kept.record->set_client(client);
  forget_old_calls();
}

void JobLog::note_batch_start(Stamp job, std::size_t data_blocks, std::size_t parity_blocks, Instant now) {
  const auto found = calls_.contains(job) ? kept_.find(calls_.at(job)) : kept_.end();
  if (found == kept_.end()) return;
  computing_ = {.job = job, .call = found->first};
  telemetry::JobRecord& record = *found->second.record;
  if (record.batches_size() == batches_max) merge_pairs(*record.mutable_batches());
  telemetry::BatchRecord& batch = *record.add_batches();
  batch.set_start(to_seconds(now - found->second.started));
  batch.set_end(batch.start());
  batch.set_data_blocks(data_blocks);
  batch.set_parity_blocks(parity_blocks);
}

void JobLog::note_batch_end(double work, Instant now) {
  const std::optional<Running> running = std::exchange(computing_, std::nullopt);
  if (!running || !kept_.contains(running->call)) return;
  const Kept& kept = kept_.at(running->call);
  if (kept.record->batches().empty()) return;
  telemetry::BatchRecord& batch = *kept.record->mutable_batches()->rbegin();
  batch.set_end(to_seconds(now - kept.started));
  batch.set_is_finished(queue_.find(running->job) != nullptr);
  if (kept.work >= 1) kept.record->set_work_part(kept.record->work_part() + (work / kept.work));
}

void JobLog::note(const CallEnd& end) {
  const auto found = kept_.find(end.call);
  if (found == kept_.end()) return;
  telemetry::JobRecord& record = *found->second.record;
  *record.mutable_summary() = *end.summary;
  if (end.is_copy || !end.summary->has_succeeded()) return;
  Series& series = series_[{record.client(), record.title()}];
  series = {
      .count = series.count + 1, .seconds = series.seconds + end.summary->seconds(), .latest = found->second.started};
  if (series_.size() > series_max)
    series_.erase(std::ranges::min_element(series_, {}, [](const auto& entry) { return entry.second.latest; }));
}

void JobLog::step(Instant now) {
  for (const auto& [job, call] : calls_) {
    if (const auto found = kept_.find(call); found != kept_.end()) found->second.open_until = now;
  }
  std::erase_if(calls_, [&](const auto& entry) { return queue_.find(entry.first) == nullptr; });
}

void JobLog::add_to(telemetry::Observations& observations, Instant now) const {
  for (std::size_t open = 0; const auto& [call, kept] : kept_) {
    const Job* open_job = open_job_of(call);
    if (open_job != nullptr && ++open > shown_max) continue;
    telemetry::JobRecord& record = *observations.add_jobs() = *kept.record;
    record.set_age(to_seconds(now - kept.started));
    record.set_is_open(open_job != nullptr);
    record.set_open_until(open_job != nullptr ? record.age() : to_seconds(kept.open_until - kept.started));
    if (open_job != nullptr) record.set_progress(open_job->progress());
    if (computing_ && computing_->call == call && !record.batches().empty())
      record.mutable_batches()->rbegin()->set_end(record.age());
  }
  for (const auto& [key, series] : series_) {
    telemetry::Series& added = *observations.add_series();
    added.set_client(key.first);
    added.set_title(key.second);
    added.set_count(series.count);
    added.set_seconds(series.seconds);
  }
}

const Job* JobLog::open_job_of(Stamp call) const {
  for (const auto& [job, its_call] : calls_) {
    if (const Job* open = its_call == call ? queue_.find(job) : nullptr) return open;
  }
  return nullptr;
}

// A call that has been repeated since goes first, so that a loop of products does not push all others out. A long one
// stays longer, since it may only be between two waves.
void JobLog::forget_old_calls() {
  std::vector<std::tuple<bool, Instant, Stamp>> ended;
  for (auto next = kept_.begin(); next != kept_.end();) {
    const auto& [call, kept] = *next++;
    if (open_job_of(call) != nullptr) continue;
    const telemetry::JobRecord& record = *kept.record;
    const auto repeats_it = [&](const auto& later) {
      return later.second.record->title() == record.title() && later.second.record->client() == record.client();
    };
    const bool is_unique =
        !record.summary().lost().empty() || std::count_if(next, kept_.end(), repeats_it) < repeats_kept;
    ended.emplace_back(is_unique, kept.open_until + (kept.open_until - kept.started), call);
  }
  std::ranges::sort(ended, std::greater<>());
  for (; ended.size() > shown_max; ended.pop_back()) kept_.erase(std::get<Stamp>(ended.back()));
}

}  // namespace prorata
