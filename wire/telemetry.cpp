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

void validate(const CallSummary& summary) {
  require(read_amount(summary.seconds()) < 1e9, "a possible duration");
  for (const CallSummary::Rebuilt& rebuilt : few(summary.rebuilt())) fields::read_name(rebuilt.holder());
  std::ranges::for_each(few(summary.lost()), fields::read_name);
  const Stages& stages = summary.stages();
  std::ranges::for_each(
      std::array{stages.agreeing(), stages.sending(), stages.computing(), stages.receiving(), stages.checking()},
      read_amount);
}

void validate(const Totals& totals) {
  std::ranges::for_each(std::array{totals.uptime(), totals.products(), totals.product_seconds(),
                                   totals.computing_seconds(), totals.transfer_seconds(), totals.client_seconds(),
                                   totals.work(), totals.busy_seconds(), totals.bytes(), totals.memory()},
                        read_amount);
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
  job.set_client(read_text(job.client()));
  std::ranges::for_each(std::array{job.age(), job.open_until(), job.work_part()}, read_amount);
  require(read_amount(job.progress()) <= 1, "a fraction");
  for (const BatchRecord& batch : few(job.batches()))
    std::ranges::for_each(std::array{batch.start(), batch.end()}, read_amount);
  validate(job.summary());
}

}  // namespace

// An agent keeps the summary and passes it on, so it is copied without any fields that this version does not know.
std::shared_ptr<const CallSummary> validated(const CallSummary& summary) {
  validate(summary);
  auto known = std::make_shared<CallSummary>();
  known->set_seconds(summary.seconds());
  for (const CallSummary::Rebuilt& rebuilt : summary.rebuilt()) {
    known->add_rebuilt()->set_holder(rebuilt.holder());
    known->mutable_rebuilt()->rbegin()->set_blocks(rebuilt.blocks());
  }
  *known->mutable_lost() = summary.lost();
  known->set_has_succeeded(summary.has_succeeded());
  if (!summary.has_stages()) return known;
  Stages& stages = *known->mutable_stages();
  stages.set_agreeing(summary.stages().agreeing());
  stages.set_sending(summary.stages().sending());
  stages.set_computing(summary.stages().computing());
  stages.set_receiving(summary.stages().receiving());
  stages.set_checking(summary.stages().checking());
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
  for (Series& series : few(*observations.mutable_series())) {
    series.set_client(read_text(series.client()));
    series.set_title(read_text(series.title()));
    read_amount(series.seconds());
  }
  for (const Totals& totals : few(observations.totals())) validate(totals);
  return std::make_shared<const Observations>(std::move(observations));
}

}  // namespace prorata::telemetry
