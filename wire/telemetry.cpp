#include "wire/telemetry.hpp"

#include "wire/fields.hpp"

namespace prorata::telemetry {
namespace {

using fields::read_amount;
using fields::read_text;

auto& few(auto& list) {
  require(list.size() <= 1024, "a list of a possible length");
  return list;
}

void validate(const JobSummary& summary) {
  read_amount(summary.seconds());
  for (const JobSummary::Rebuilt& rebuilt : few(summary.rebuilt())) fields::read_name(rebuilt.holder());
}

void validate(Trace& trace) {
  trace.set_id(read_text(trace.id()));
  read_amount(trace.age());
  for (std::uint64_t earlier = 0; const Trace::Point& point : few(trace.points())) {
    require(std::exchange(earlier, point.round()) < fields::read_counter(point.round()), "rounds in order");
    read_amount(point.ratio());
  }
}

void validate(JobRecord& job) {
  job.set_id(read_text(job.id()));
  job.set_title(read_text(job.title()));
  read_amount(job.age());
  require(read_amount(job.progress()) <= 1, "a fraction");
  for (const BatchRecord& batch : few(job.batches()))
    std::ranges::for_each(std::array{batch.start(), batch.end()}, read_amount);
  validate(job.summary());
}

}  // namespace

// An agent keeps the summary and passes it on, so it is copied without any fields that this version does not know.
std::shared_ptr<const JobSummary> validated(const JobSummary& summary) {
  validate(summary);
  auto known = std::make_shared<JobSummary>();
  known->set_seconds(summary.seconds());
  for (const JobSummary::Rebuilt& rebuilt : summary.rebuilt()) {
    known->add_rebuilt()->set_holder(rebuilt.holder());
    known->mutable_rebuilt()->rbegin()->set_blocks(rebuilt.blocks());
  }
  return known;
}

std::shared_ptr<const Observations> validated(Observations observations) {
  read_amount(observations.recent_work());
  for (const OutLink& link : few(observations.links())) {
    fields::read_name(link.to());
    read_amount(link.round_trip());
  }
  for (Trace& trace : few(*observations.mutable_traces())) validate(trace);
  for (JobRecord& job : few(*observations.mutable_jobs())) validate(job);
  for (Event& event : few(*observations.mutable_events())) {
    read_amount(event.age());
    fields::read_enum(event.level(), Level::warning);
    event.set_text(read_text(event.text()));
  }
  return std::make_shared<const Observations>(std::move(observations));
}

}  // namespace prorata::telemetry
