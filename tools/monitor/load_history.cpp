#include "tools/monitor/load_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"

namespace prorata::monitor {
namespace {

using telemetry::Totals;
using Samples = std::deque<LoadHistory::Sample>;

// The sums of `a` plus `factor` times those of `b`. Uptime and memory stay those of `a`.
Totals plus(Totals a, double factor, const Totals& b) {
  a.set_products(a.products() + (factor * b.products()));
  a.set_product_seconds(a.product_seconds() + (factor * b.product_seconds()));
  a.set_computing_seconds(a.computing_seconds() + (factor * b.computing_seconds()));
  a.set_transfer_seconds(a.transfer_seconds() + (factor * b.transfer_seconds()));
  a.set_client_seconds(a.client_seconds() + (factor * b.client_seconds()));
  a.set_work(a.work() + (factor * b.work()));
  a.set_busy_seconds(a.busy_seconds() + (factor * b.busy_seconds()));
  a.set_bytes(a.bytes() + (factor * b.bytes()));
  return a;
}

// `time` must lie within the samples.
Totals totals_at(const Samples& samples, double time) {
  const auto after = std::ranges::lower_bound(samples, time, {}, &LoadHistory::Sample::time);
  if (after == samples.begin()) return after->totals;
  const LoadHistory::Sample& before = *std::prev(after);
  return plus(after->totals, (time - after->time) / (after->time - before.time),
              plus(after->totals, -1, before.totals));
}

// The sums for each second between two times, or nothing if too little of that was seen.
std::optional<Totals> rates_between(const Samples& samples, double from, double to) {
  constexpr double seconds_min = 0.1;
  from = std::max(from, samples.front().time);
  to = std::min(to, samples.back().time);
  if (to - from < seconds_min) return std::nullopt;
  const Totals last = totals_at(samples, to);
  Totals rates = plus({}, 1 / (to - from), plus(last, -1, totals_at(samples, from)));
  rates.set_memory(last.memory());
  return rates;
}

// Also adds the agents' rates up in `sum`.
Load load_between(std::span<const Samples* const> by_agent, double from, double to, Totals& sum) {
  Load load{.time = to, .agents = {}};
  for (const Samples* samples : by_agent) {
    const std::optional<Totals> rates = samples != nullptr ? rates_between(*samples, from, to) : std::nullopt;
    load.agents.emplace_back();
    if (!rates) continue;
    sum = plus(sum, 1, *rates);
    // A batch counts when it ends, and so may bring more seconds than have passed.
    load.agents.back() = {std::clamp(rates->busy_seconds(), 0.0, 1.0), std::max(rates->bytes(), 0.0), rates->memory()};
  }
  load.products_per_second = std::max(sum.products(), 0.0);
  load.gflops = std::max(sum.work(), 0.0) / 1e9;
  return load;
}

// For agents that have time to spare. `rates` are those of all agents together.
std::string what_keeps_them_waiting(const Totals& rates, double utilisation) {
  constexpr double latency_seconds_max = 0.01;
  const double seconds = rates.product_seconds();
  if (seconds <= 0 || rates.products() <= 0) {
    return fmt::format("the client or the links: the agents compute {:.0f}% of the time, and move {}/s",
                       100 * utilisation, format_bytes(static_cast<std::size_t>(std::max(rates.bytes(), 0.0))));
  }
  if (seconds < 0.5)
    return fmt::format("the clients: products take {:.0f}% of the time, and the rest passes between them",
                       100 * seconds);
  if (seconds / rates.products() < latency_seconds_max)
    return fmt::format("latency: a product takes only {}; multiply more columns at once",
                       format_seconds(seconds / rates.products()));
  const auto [most, what] = std::max(
      {std::pair(rates.transfer_seconds(), "moving operands and results"),
       std::pair(rates.client_seconds(), "the client's checks"), std::pair(rates.computing_seconds(), "computing")},
      [](const auto& a, const auto& b) { return a.first < b.first; });
  return fmt::format("{}: {:.0f}% of a product's time", what, 100 * most / seconds);
}

std::string bottleneck_of(const Load& load, const Totals& rates, std::span<const AgentPicture> agents,
                          bool has_running_job) {
  constexpr double saturated = 0.7;
  constexpr double idle = 1e-6;  // which rounding may leave
  std::vector<std::pair<double, std::size_t>> busy;
  double sum = 0;
  for (std::size_t agent = 0; agent < agents.size(); ++agent) {
    if (const std::optional<AgentLoad>& own = load.agents[agent])
      sum += busy.emplace_back(own->utilisation, agent).first;
  }
  if (busy.empty() || (sum < idle && load.products_per_second < idle && !has_running_job)) return "";
  const double mean = sum / real(busy.size());
  if (mean >= saturated) return fmt::format("the agents' CPUs: they compute {:.0f}% of the time", 100 * mean);
  const auto [most, busiest] = std::ranges::max(busy);
  if (most < saturated) return what_keeps_them_waiting(rates, mean);
  return fmt::format("{}: it computes {:.0f}% of the time, and the others {:.0f}%", agents[busiest].status.name,
                     100 * most, 100 * (sum - most) / real(busy.size() - 1));
}

}  // namespace

void LoadHistory::note(const std::string& agent, const telemetry::Observations& seen, double time) {
  if (seen.totals().empty()) return;
  auto& [samples, carried] = tracks_[agent];
  const double uptime = seen.totals().rbegin()->uptime();
  if (!samples.empty() && time <= samples.back().time) return;  // the clock has been set back
  const bool has_restarted =
      !samples.empty() && (uptime < samples.back().totals.uptime() || time - uptime > samples.back().time);
  if (has_restarted) carried = samples.back().totals;
  for (const Totals& totals : seen.totals()) {
    const double taken = time - (uptime - totals.uptime());
    if (samples.empty() || taken > samples.back().time) samples.push_back({taken, plus(totals, 1, carried)});
  }
  while (samples.size() > 1 && samples[1].time < time - length_seconds - step_seconds) samples.pop_front();
}

std::set<std::string> LoadHistory::known_agents() const {
  std::set<std::string> names;
  for (const auto& [name, track] : tracks_) names.insert(name);
  return names;
}

LoadPicture LoadHistory::picture(std::span<const AgentPicture> agents, bool has_running_job, double time) const {
  std::vector<const Samples*> by_agent;
  double oldest = time;
  for (const AgentPicture& agent : agents) {
    const auto found = tracks_.find(agent.status.name);
    by_agent.push_back(found != tracks_.end() ? &found->second.samples : nullptr);
    if (by_agent.back() != nullptr) oldest = std::min(oldest, by_agent.back()->front().time);
  }
  LoadPicture picture;
  // The steps stay at the same times of day, so that a chart's past does not change.
  const auto step_at = [](double moment) { return static_cast<std::int64_t>(moment / step_seconds); };
  for (std::int64_t step = step_at(std::max(oldest, time - length_seconds)); step < step_at(time); ++step) {
    Totals sum;
    const double from = static_cast<double>(step) * step_seconds;
    picture.history.push_back(load_between(by_agent, from, from + step_seconds, sum));
  }
  Totals rates;
  picture.now = load_between(by_agent, time - now_seconds, time, rates);
  for (std::size_t agent = 0; agent < agents.size(); ++agent) {
    if (agents[agent].state == State::down) picture.now.agents[agent].reset();
  }
  picture.bottleneck = bottleneck_of(picture.now, rates, agents, has_running_job);
  return picture;
}

}  // namespace prorata::monitor
