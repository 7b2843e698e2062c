#include "agent/telemetry/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace prorata {
namespace {

constexpr double elapsed_seconds_max = 1e6;

}  // namespace

void Recorder::note(const Open& open, Instant now) {
  const Job* job = queue_.find(open.receipt.job);
  if (job == nullptr || jobs_.has(job->id())) return;
  const double elapsed = std::min(open.receipt.progress.elapsed, elapsed_seconds_max);
  jobs_.note_open(job->id(), title_of(open, *job), now - from_seconds(elapsed));
}

void Recorder::note(const Close& close) {
  if (close.ending) jobs_.note_ending(close.job, *close.ending);
}

void Recorder::note_batch_start(Instant now) {
  const Job* job = queue_.computing();
  is_batch_of_a_job_ = job != nullptr;
  if (job == nullptr) return;
  const auto is_parity = [&](BlockId block) { return job->shape().layout.is_parity(block); };
  const auto parity = static_cast<std::size_t>(std::ranges::count_if(job->computing(), is_parity));
  jobs_.note_batch_start(job->id(), job->computing().size() - parity, parity, now);
}

void Recorder::note_batch_end(const Batch& batch, Duration took, Instant now) {
  if (!is_batch_of_a_job_) return;
  jobs_.note_batch_end(now);
  const Matrix& x = batch.x;
  meter_.note_batch(work_kind(x.precision, x.columns), batch.blocks.size(), batch.block_rows,
                    work_of(batch.block_rows, x.rows, x.columns), to_seconds(took), now);
}

void Recorder::add_to(Observations& observations, Instant now) const {
  observations.recent_work = meter_.recent_work(now);
  observations.jobs = jobs_.records(now);
  observations.events = events_.events(now);
}

std::string Recorder::title_of(const Open& open, const Job& job) const {
  const ShardShape& shape = job.shape();
  const auto name_of_part = [&](std::optional<Stamp> part, std::size_t rows, std::size_t columns) {
    for (const auto& [name, entry] : store_.entries()) {
      const auto found = std::ranges::find(entry.parts, part, &Part::id);
      if (found != entry.parts.end())
        return fmt::format("@{}{}", name, found == entry.parts.begin() ? "" : " transposed");
    }
    return fmt::format("{} x {}", rows, columns);
  };
  const auto* part = std::get_if<Stamp>(&open.blocks);
  const std::string left =
      name_of_part(part != nullptr ? std::optional(*part) : std::nullopt, shape.layout.rows, shape.depth);
  if (open.source) {
    const std::string source = name_of_part(open.source->part, open.source->surviving.layout.rows, open.source->depth);
    return open.ring ? fmt::format("{} by {}", left, source) : "lay out " + source;
  }
  if (job.action() == Action::multiply) return fmt::format("{} by {} x {}", left, shape.depth, job.columns());
  return (job.action() == Action::store ? "put " : "get ") + left;
}

}  // namespace prorata
