#include "agent/telemetry/work_meter.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/statistics.hpp"

namespace prorata {
namespace {

constexpr std::size_t quantile_steps = 100;

// Each batch is weighted by its work, so that every block counts once and the mean is the agent's true pace.
std::vector<double> quantiles_by_block(std::span<const std::pair<double, double>> sorted) {
  double total = 0;
  for (const auto& [time, work] : sorted) total += work;
  std::vector<double> quantiles;
  double below = 0;
  for (const auto& [time, work] : sorted) {
    below += work;
    while (quantiles.size() < quantile_steps && real(quantiles.size()) * total < below * quantile_steps)
      quantiles.push_back(time);
  }
  quantiles.resize(quantile_steps + 1, sorted.back().first);
  return quantiles;
}

}  // namespace

void WorkMeter::note_batch(WorkKind kind, std::size_t blocks, std::size_t block_rows, double block_work, double seconds,
                           Instant now) {
  const double work = real(blocks) * block_work;
  recent_work_ = recent_work(now) + work;
  latest_at_ = now;
  latest_kind_ = static_cast<std::size_t>(kind);
  latest_block_work_ = block_work;
  latest_block_rows_ = block_rows;
  std::deque<Sample>& samples = samples_.at(latest_kind_);
  if (samples.size() == samples_max) samples.pop_front();
  samples.push_back({.seconds = seconds, .work = work});
  totals_.blocks += blocks;
  totals_.work += work;
  totals_.seconds += seconds;
}

void WorkMeter::note_turnaround(double seconds) {
  std::deque<Sample>& samples = samples_.at(latest_kind_);
  if (!samples.empty()) samples.back().seconds = std::max(samples.back().seconds, seconds);
}

BlockTimes WorkMeter::block_times() const {
  std::vector<std::pair<double, double>> weighted;
  for (const auto& [seconds, work] : samples_.at(latest_kind_))
    weighted.emplace_back(seconds / work * latest_block_work_, work);
  if (weighted.empty()) return {};
  std::ranges::sort(weighted);
  std::vector<double> times(weighted.size());
  std::ranges::transform(weighted, times.begin(), &std::pair<double, double>::first);
  BlockTimes summary{.count = times.size(),
                     .q1 = quantile(times, 0.25),
                     .median = quantile(times, 0.5),
                     .q3 = quantile(times, 0.75),
                     .max = times.back(),
                     .rows = latest_block_rows_,
                     .quantiles = quantiles_by_block(weighted)};
  double all_work = 0;
  double squares = 0;  // so that the average is by block, as the quantiles are
  for (const auto& [time, work] : weighted) {
    all_work += work;
    squares += work * work;
  }
  summary.batch_rows =
      static_cast<std::size_t>(std::lround(squares / all_work / latest_block_work_ * real(latest_block_rows_)));
  const double reach = outlier_reach(summary.q1, summary.q3);
  const auto is_outlier = [&](double time) { return time < summary.q1 - reach || time > summary.q3 + reach; };
  summary.outliers = static_cast<double>(std::ranges::count_if(times, is_outlier)) / real(times.size());
  return summary;
}

double WorkMeter::recent_work(Instant now) const {
  return recent_work_ == 0 ? 0 : recent_work_ * std::exp2(-to_seconds(now - latest_at_) / to_seconds(half_life));
}

}  // namespace prorata
