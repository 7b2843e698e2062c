#include "agent/telemetry/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/jobs/batch_size.hpp"
#include "agent/jobs/transpose_job.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

constexpr double elapsed_seconds_max = 1e6;
constexpr std::size_t events_max = 16;

}  // namespace

void Recorder::note(const Open& open, Instant now) {
  if (open.previous && open.previous->job == last_measured_ && is_last_alone_)
    meter_.note_turnaround(std::min(open.previous->seconds, elapsed_seconds_max));
  const Job* job = queue_.find(open.receipt.job);
  if (job == nullptr || jobs_.has(job->id())) return;
  const double elapsed = std::min(open.receipt.progress.elapsed, elapsed_seconds_max);
  jobs_.note_open(job->id(), title_of(open, *job), now - from_seconds(elapsed));
}

void Recorder::note(const Close& close) {
  if (close.summary) jobs_.note_summary(close.job, *close.summary);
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
  jobs_.note_batch_end(now);
  const BlockFormat& format = batch.format;
  const double block_work = format.is_sparse() ? work_of_block(format, batch.x.precision, batch.x.columns)
                                               : work_of(format.rows, batch.depth(), batch.x.columns);
  meter_.note_batch(work_kind(batch), batch.blocks.size(), batch.rows() / batch.blocks.size(), block_work,
                    to_seconds(took), now);
}

void Recorder::add_to(telemetry::Observations& observations, Instant now) const {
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

std::string Recorder::title_of(const Open& open, const Job& job) const {
  const ShardShape& shape = job.shape();
  const auto name_of_part = [&](std::optional<Stamp> part, std::size_t rows, std::size_t columns) {
    if (const Entry* entry = part ? store_.entry_with(*part) : nullptr)
      return fmt::format("@{}{}", entry->name, entry->parts.front().id == part ? "" : " transposed");
    return fmt::format("{} x {}", rows, columns);
  };
  const auto name_of = [&](const SourcePart& source) {
    return name_of_part(source.part, source.surviving.layout.rows, source.depth);
  };
  const JobBlocks blocks = blocks_of(open.spec);
  const auto* part = std::get_if<Stamp>(&blocks);
  const std::string left =
      name_of_part(part != nullptr ? std::optional(*part) : std::nullopt, shape.layout.rows, shape.depth);
  if (const auto* relayout = std::get_if<RelayoutSpec>(&open.spec)) return "lay out " + name_of(relayout->source);
  if (const auto* summa = std::get_if<SummaSpec>(&open.spec))
    return fmt::format("{} by {}", left, name_of(summa->source));
  if (const auto* multiply = std::get_if<MultiplySpec>(&open.spec))
    return fmt::format("{} by {} x {}", left, shape.depth, multiply->x_bytes / shape.depth / size_of(shape.precision));
  if (const auto* transpose = std::get_if<TransposeSpec>(&open.spec))
    return fmt::format("{} transposed by {} x {}", left, shape.layout.rows,
                       TransposeJob::columns_of(shape, *transpose));
  return "put " + left;
}

}  // namespace prorata
