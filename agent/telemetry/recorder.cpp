#include "agent/telemetry/recorder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/jobs/batch_size.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

constexpr double turnaround_seconds_max = 1e6;
constexpr std::size_t events_max = 16;

}  // namespace

void Recorder::note(const Open& open, const std::string& client, Instant now) {
  if (open.previous && open.previous->job == last_measured_ && is_last_alone_)
    meter_.note_turnaround(std::min(open.previous->seconds, turnaround_seconds_max));
  if (const Job* job = queue_.find(open.receipt.job)) jobs_.note_open(job->id(), call_of(open, *job), client, now);
}

void Recorder::note(const CallEnd& end) {
  jobs_.note(end);
  if (!end.is_copy && end.summary->has_stages()) load_.note_product(*end.summary);
}

void Recorder::note(const LogLine& line, Instant now) {
  if (line.level != Level::info) events_.emplace_back(line, now);
  for (; events_.size() > events_max; ++events_forgotten_) events_.pop_front();
}

void Recorder::note_batch_start(Instant now) {
  const Job* job = queue_.computing();
  if (job == nullptr) return;
  being_measured_ = job->id();
  const auto is_parity = [&](BlockId block) { return job->shape().layout.is_parity(block); };
  const auto parity = static_cast<std::size_t>(std::ranges::count_if(job->computing(), is_parity));
  jobs_.note_batch_start(job->id(), job->computing().size() - parity, parity, now);
}

void Recorder::note_batch_end(const Batch& batch, Duration took, Instant now) {
  if (!being_measured_) return;
  // A turnaround stands for a batch only if that was all that the sink waited for.
  is_last_alone_ = last_measured_ != being_measured_ && queue_.size() == 1;
  last_measured_ = std::exchange(being_measured_, {});
  const BlockFormat& format = batch.format;
  const double block_work = format.is_sparse() ? work_of_block(format, batch.x.precision, batch.x.columns)
                                               : work_of(format.rows, batch.depth(), batch.x.columns);
  meter_.note_batch(work_kind(batch), batch.blocks.size(), batch.rows() / batch.blocks.size(), block_work,
                    to_seconds(took), now);
  const double work = real(batch.blocks.size()) * block_work;
  jobs_.note_batch_end(work, now);
  load_.note_batch(work, to_seconds(took));
}

void Recorder::note_batch_failure(Instant now) {
  if (std::exchange(being_measured_, {})) jobs_.note_batch_end(0, now);
}

void Recorder::step(Instant now) {
  jobs_.step(now);
  load_.step(queue_.memory_used(), now);
}

void Recorder::add_to(telemetry::Observations& observations, bool with_history, Instant now) const {
  load_.add_to(observations, with_history, now);
  observations.set_recent_work(meter_.recent_work(now));
  jobs_.add_to(observations, now);
  for (std::uint64_t sequence = events_forgotten_; const auto& [line, at] : events_) {
    telemetry::Event& event = *observations.add_events();
    event.set_sequence(++sequence);
    event.set_age(to_seconds(now - at));
    event.set_level(static_cast<std::uint32_t>(line.level));
    event.set_text(line.text);
  }
}

// The agents' own maintenance makes no calls, so each of its jobs stands for itself.
CallTag Recorder::call_of(const Open& open, const Job& job) const {
  if (open.call) return *open.call;
  const auto* relayout = std::get_if<RelayoutSpec>(&open.spec);
  const Entry* moved = relayout != nullptr ? store_.entry_with(relayout->source.part) : nullptr;
  return {.time = job.id().time,
          .title = moved != nullptr ? "lay out @" + moved->name
                                    : fmt::format("write {} x {}", job.shape().layout.rows, job.shape().depth),
          .elapsed = open.receipt.progress.elapsed};
}

}  // namespace prorata
