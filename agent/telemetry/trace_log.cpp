#include "agent/telemetry/trace_log.hpp"

#include <algorithm>
#include <utility>

namespace prorata {

void TraceLog::note(const Gossip& gossip, double ratio, Instant now) {
  Kept& kept = find_or_add(gossip, now);
  std::vector<Trace::Point>& points = kept.trace.points;
  const std::uint64_t round = std::max<std::uint64_t>(gossip.push.round, 1);
  const auto is_off_stride = [&](const Trace::Point& point) { return (point.round - 1) % kept.stride != 0; };
  // The latest point always stands, until the next replaces it. A result that is flooded to us has no round of its own.
  if (!points.empty() && (is_off_stride(points.back()) || points.back().round >= round)) points.pop_back();
  while (points.size() >= points_max) {
    kept.stride *= 2;
    std::erase_if(points, is_off_stride);
  }
  points.push_back({.round = round, .ratio = ratio});
  kept.trace.settled = gossip.push.settled;
}

std::vector<Trace> TraceLog::traces(Instant now) const {
  std::vector<Trace> traces;
  for (const Kept& kept : kept_) traces.emplace_back(kept.trace).age = to_seconds(now - kept.started);
  return traces;
}

TraceLog::Kept& TraceLog::find_or_add(const Gossip& gossip, Instant now) {
  const auto found = std::ranges::find_if(kept_, [&](const Kept& kept) {
    return kept.trace.view == gossip.view && kept.trace.job == gossip.job && kept.trace.pass == gossip.pass;
  });
  if (found != kept_.end()) return *found;
  const auto is_of_its_kind = [&](const Kept& kept) { return kept.trace.job.has_value() == gossip.job.has_value(); };
  if (std::cmp_greater_equal(std::ranges::count_if(kept_, is_of_its_kind), kept_of_each_kind)) {
    kept_.erase(std::ranges::find_if(kept_, is_of_its_kind));
  }
  return kept_.emplace_back(
      Kept{.trace = {.view = gossip.view, .job = gossip.job, .pass = gossip.pass, .points = {}}, .started = now});
}

}  // namespace prorata
