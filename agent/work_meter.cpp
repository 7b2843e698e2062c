#include "agent/work_meter.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/numbers.hpp"

namespace prorata {
namespace {

// Interpolates between neighbours, as NumPy and R do by default.
double quantile(std::span<const double> sorted, double fraction) {
  const double place = fraction * real(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - real(below));
}

}  // namespace

void WorkMeter::note_batch(WorkKind kind, std::size_t blocks, double block_work, double seconds, Instant now) {
  const double work = real(blocks) * block_work;
  recent_work_ = recent_work(now) + work;
  latest_at_ = now;
  latest_kind_ = static_cast<std::size_t>(kind);
  latest_block_work_ = block_work;
  std::deque<double>& samples = seconds_per_work_.at(latest_kind_);
  if (samples.size() == samples_max) samples.pop_front();
  samples.push_back(seconds / work);
  totals_.blocks += blocks;
  totals_.work += work;
  totals_.seconds += seconds;
}

BlockTimes WorkMeter::block_times() const {
  std::vector<double> times;
  for (const double sample : seconds_per_work_.at(latest_kind_)) times.push_back(sample * latest_block_work_);
  if (times.empty()) return {};
  std::ranges::sort(times);
  BlockTimes summary{.count = times.size(),
                     .q1 = quantile(times, 0.25),
                     .median = quantile(times, 0.5),
                     .q3 = quantile(times, 0.75),
                     .max = times.back()};
  const double reach = 1.5 * (summary.q3 - summary.q1);
  const auto is_outlier = [&](double time) { return time < summary.q1 - reach || time > summary.q3 + reach; };
  summary.outliers = static_cast<double>(std::ranges::count_if(times, is_outlier)) / real(times.size());
  return summary;
}

double WorkMeter::recent_work(Instant now) const {
  return recent_work_ == 0 ? 0 : recent_work_ * std::exp2(-to_seconds(now - latest_at_) / to_seconds(half_life));
}

}  // namespace prorata
