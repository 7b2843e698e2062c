#include "wire/observation_fields.hpp"

#include <utility>

namespace prorata::fields {
namespace {

void require_few(int count) {
  require(std::cmp_less_equal(count, Observations::items_max), "a list of a possible length");
}

double read_fraction(double value) {
  require(value >= 0 && value <= 1, "a fraction");
  return value;
}

void write_trace(const Trace& trace, proto::Trace* out) {
  write(trace.view, out->mutable_view());
  if (trace.job) write(*trace.job, out->mutable_job());
  out->set_pass(trace.pass);
  out->set_age(trace.age);
  out->set_settled(trace.settled);
  for (const Trace::Point& point : trace.points) {
    out->add_rounds(point.round);
    out->add_ratios(point.ratio);
  }
}

Trace read_trace(const proto::Trace& in) {
  require_few(in.rounds_size());
  require(in.rounds_size() == in.ratios_size(), "a ratio for each round");
  Trace trace{.view = read_view_id(in.view()),
              .job = in.has_job() ? std::optional(read(in.job())) : std::nullopt,
              .pass = in.pass(),
              .age = read_amount(in.age()),
              .settled = in.settled(),
              .points = {}};
  for (int i = 0; i < in.rounds_size(); ++i) {
    require(i == 0 || in.rounds(i) > in.rounds(i - 1), "rounds in order");
    trace.points.push_back({.round = read_counter(in.rounds(i)), .ratio = read_amount(in.ratios(i))});
  }
  return trace;
}

void write_job(const JobRecord& job, proto::JobRecord* out) {
  write(job.id, out->mutable_id());
  out->set_title(job.title);
  out->set_age(job.age);
  out->set_is_open(job.is_open);
  out->set_progress(job.progress);
  for (const BatchRecord& batch : job.batches) {
    proto::BatchRecord* added = out->add_batches();
    added->set_start(batch.start);
    added->set_end(batch.end);
    added->set_data_blocks(static_cast<std::uint32_t>(batch.data_blocks));
    added->set_parity_blocks(static_cast<std::uint32_t>(batch.parity_blocks));
    added->set_is_finished(batch.is_finished);
  }
  if (job.ending) write(*job.ending, out->mutable_ending());
}

JobRecord read_job(const proto::JobRecord& in) {
  require_few(in.batches_size());
  JobRecord job{.id = read(in.id()),
                .title = read_text(in.title()),
                .age = read_amount(in.age()),
                .is_open = in.is_open(),
                .progress = read_fraction(in.progress()),
                .batches = {},
                .ending = in.has_ending() ? std::optional(read(in.ending())) : std::nullopt};
  for (const proto::BatchRecord& batch : in.batches()) {
    job.batches.push_back({.start = read_amount(batch.start()),
                           .end = read_amount(batch.end()),
                           .data_blocks = batch.data_blocks(),
                           .parity_blocks = batch.parity_blocks(),
                           .is_finished = batch.is_finished()});
  }
  return job;
}

}  // namespace

void write(const BlockTimes& times, proto::BlockTimes* out) {
  out->set_count(times.count);
  out->set_q1(times.q1);
  out->set_median(times.median);
  out->set_q3(times.q3);
  out->set_max(times.max);
  out->set_outliers(times.outliers);
  out->set_rows(times.rows);
  out->mutable_quantiles()->Assign(times.quantiles.begin(), times.quantiles.end());
}

void write(const JobSummary& ending, proto::JobSummary* out) {
  out->set_seconds(ending.seconds);
  for (const JobSummary::Rebuilt& rebuilt : ending.rebuilt) {
    out->add_holders(rebuilt.holder);
    out->add_blocks(static_cast<std::uint32_t>(rebuilt.blocks));
  }
}

void write(const Observations& observations, proto::Inspection* out) {
  out->set_recent_work(observations.recent_work);
  for (const OutLink& link : observations.links) {
    proto::OutLink* added = out->add_links();
    added->set_to(link.to);
    if (link.round_trip) added->set_round_trip(*link.round_trip);
  }
  for (const Trace& trace : observations.traces) write_trace(trace, out->add_traces());
  for (const JobRecord& job : observations.jobs) write_job(job, out->add_jobs());
  for (const Event& event : observations.events) {
    proto::Event* added = out->add_events();
    added->set_sequence(event.sequence);
    added->set_age(event.age);
    added->set_level(static_cast<std::uint32_t>(event.level));
    added->set_text(event.text);
  }
}

BlockTimes read(const proto::BlockTimes& in) {
  require_few(in.quantiles_size());
  for (const double time : in.quantiles()) read_amount(time);
  return {.count = in.count(),
          .q1 = read_amount(in.q1()),
          .median = read_amount(in.median()),
          .q3 = read_amount(in.q3()),
          .max = read_amount(in.max()),
          .outliers = read_fraction(in.outliers()),
          .rows = in.rows(),
          .quantiles = {in.quantiles().begin(), in.quantiles().end()}};
}

JobSummary read(const proto::JobSummary& in) {
  require_few(in.holders_size());
  require(in.holders_size() == in.blocks_size(), "a count for each holder");
  JobSummary ending{.seconds = read_amount(in.seconds()), .rebuilt = {}};
  for (int i = 0; i < in.holders_size(); ++i) {
    ending.rebuilt.push_back({.holder = read_name(in.holders(i)), .blocks = in.blocks(i)});
  }
  return ending;
}

Observations read_observations(const proto::Inspection& in) {
  for (const int count : {in.links_size(), in.traces_size(), in.jobs_size(), in.events_size()}) require_few(count);
  Observations observations;
  observations.recent_work = read_amount(in.recent_work());
  for (const proto::OutLink& link : in.links()) {
    observations.links.push_back(
        {.to = read_name(link.to()),
         .round_trip = link.has_round_trip() ? std::optional(read_amount(link.round_trip())) : std::nullopt});
  }
  for (const proto::Trace& trace : in.traces()) observations.traces.push_back(read_trace(trace));
  for (const proto::JobRecord& job : in.jobs()) observations.jobs.push_back(read_job(job));
  for (const proto::Event& event : in.events()) {
    observations.events.push_back({.sequence = event.sequence(),
                                   .age = read_amount(event.age()),
                                   .level = read_enum(event.level(), Level::warning),
                                   .text = read_text(event.text())});
  }
  return observations;
}

}  // namespace prorata::fields
