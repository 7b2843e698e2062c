#include "agent/telemetry/trace_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "wire/telemetry.pb.h"

namespace prorata {

void TraceLog::note(const Gossip& gossip, double ratio, Instant now) {
  Kept& kept = find_or_add(gossip, now);
  auto& points = *kept.trace->mutable_points();
  const std::uint64_t round = std::max<std::uint64_t>(gossip.push.round, 1);
  const auto is_off_stride = [&](const auto& point) { return (point.round() - 1) % kept.stride != 0; };
  // The latest point is kept even off the stride, until the next replaces it. A flooded result has no round of its own.
  if (!points.empty() && (is_off_stride(*points.rbegin()) || points.rbegin()->round() >= round)) points.RemoveLast();
  while (points.size() >= points_max) {
    kept.stride *= 2;
    points.erase(std::ranges::remove_if(points, is_off_stride).begin(), points.end());
  }
  points.Add()->set_round(round);
  points.rbegin()->set_ratio(ratio);
  kept.trace->set_settled(gossip.push.settled);
}

void TraceLog::add_to(telemetry::Observations& observations, Instant now) const {
  for (const Kept& kept : kept_) (*observations.add_traces() = *kept.trace).set_age(to_seconds(now - kept.started));
}

TraceLog::Kept& TraceLog::find_or_add(const Gossip& gossip, Instant now) {
  const std::tuple run(gossip.view, gossip.job, gossip.pass);
  if (const auto found = std::ranges::find(kept_, run, &Kept::run); found != kept_.end()) return *found;
  const auto is_of_its_kind = [&](const Kept& kept) { return kept.trace->is_for_job() == gossip.job.has_value(); };
  if (std::ranges::count_if(kept_, is_of_its_kind) >= kept_of_each_kind)
    kept_.erase(std::ranges::find_if(kept_, is_of_its_kind));
  auto trace = std::make_shared<telemetry::Trace>();
  const Stamp job = gossip.job.value_or(Stamp{});
  trace->set_id(
      fmt::format("{}.{:x}.{}.{:x}.{}", gossip.view.epoch, gossip.view.author, job.time, job.sink, gossip.pass));
  trace->set_is_for_job(gossip.job.has_value());
  return kept_.emplace_back(Kept{.run = run, .trace = std::move(trace), .started = now});
}

}  // namespace prorata
