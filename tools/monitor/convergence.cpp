#include "tools/monitor/convergence.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/numbers.hpp"

namespace prorata::monitor {
namespace {

struct Witness {
  std::size_t agent = 0;
  const telemetry::Trace* trace = nullptr;
};

// Traces by agreement id: only each agent's latest standing agreement, but all of its jobs', since jobs overlap.
std::map<std::string, std::vector<Witness>> candidates(std::span<const AgentTraces> by_agent, bool for_job) {
  std::map<std::string, std::vector<Witness>> by_id;
  for (std::size_t agent = 0; agent < by_agent.size(); ++agent) {
    for (auto trace = by_agent[agent].traces.rbegin(); trace != by_agent[agent].traces.rend(); ++trace) {
      if (trace->is_for_job() != for_job || trace->points().empty()) continue;
      by_id[trace->id()].push_back({.agent = agent, .trace = &*trace});
      if (!for_job) break;
    }
  }
  return by_id;
}

// The highest curve minus the lowest, by round. Between its points, a curve keeps its last value.
std::vector<Point> spread_of(const std::vector<Curve>& curves) {
  std::set<double> rounds;
  for (const Curve& curve : curves) {
    for (const Point& point : curve.points) rounds.insert(point.round);
  }
  std::vector<Point> spread;
  for (const double round : rounds) {
    double lowest = infinity;
    double highest = 0;
    for (const Curve& curve : curves) {
      const auto after = std::ranges::upper_bound(curve.points, round, {}, &Point::round);
      if (after == curve.points.begin()) continue;
      lowest = std::min(lowest, std::prev(after)->value);
      highest = std::max(highest, std::prev(after)->value);
    }
    if (highest > lowest) spread.push_back({.round = round, .value = highest - lowest});
  }
  return spread;
}

}  // namespace

std::optional<AgreementPicture> picture_agreement(std::span<const AgentTraces> by_agent, bool for_job) {
  const auto by_id = candidates(by_agent, for_job);
  if (by_id.empty()) return std::nullopt;
  const auto is_current = [&](const Witness& witness) { return by_agent[witness.agent].are_current; };
  const auto merit = [&](const auto& entry) {
    return std::pair(std::ranges::count_if(entry.second, is_current), -entry.second.front().trace->age());
  };
  const auto& [id, witnesses] = *std::ranges::max_element(by_id, {}, merit);

  if (std::ranges::none_of(witnesses, is_current)) return std::nullopt;

  AgreementPicture picture{.id = id, .is_for_job = for_job, .settled = true, .curves = {}, .spread = {}};
  double agreed = 0;  // the mean of the last ratios, which are all equal once settled
  for (const auto& [agent, trace] : witnesses) {
    picture.settled = picture.settled && trace->settled();
    picture.age = std::max(picture.age, trace->age());
    picture.rounds = std::max(picture.rounds, trace->points().rbegin()->round());
    agreed += trace->points().rbegin()->ratio() / real(witnesses.size());
  }
  for (const auto& [agent, trace] : witnesses) {
    Curve& curve = picture.curves.emplace_back(Curve{.agent = agent, .points = {}});
    for (const telemetry::Trace::Point& point : trace->points()) {
      const double value = point.ratio() / agreed;
      curve.points.push_back({.round = real(point.round()), .value = std::isfinite(value) ? value : 0});
    }
  }
  picture.spread = spread_of(picture.curves);
  return picture;
}

}  // namespace prorata::monitor
