#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "base/time.hpp"
#include "consensus/rate_model.hpp"
#include "prorata/reports.hpp"

namespace prorata {

// How much an agent has computed, and how its block times scatter (after Beaumont et al.).
class WorkMeter {
 public:
  static constexpr std::size_t samples_max = 1000;  // of each kind of work
  static constexpr Duration half_life = 30s;        // of recent work

  struct Totals {
    std::uint64_t blocks = 0;
    double work = 0;
    double seconds = 0;
  };

  // Blocks of one batch share a BLAS call, so a batch gives one sample.
  void note_batch(WorkKind kind, std::size_t blocks, std::size_t block_rows, double block_work, double seconds,
                  Instant now);

  // The latest batch took this long as its sink saw it, with the messages.
  void note_turnaround(double seconds);

  [[nodiscard]] BlockTimes block_times() const;
  [[nodiscard]] double recent_work(Instant now) const;
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  struct Sample {
    double seconds = 0;
    double work = 0;
  };

  std::array<std::deque<Sample>, work_kinds> samples_;
  std::size_t latest_kind_ = 0;
  double latest_block_work_ = 0;
  std::size_t latest_block_rows_ = 0;
  Instant latest_at_;
  double recent_work_ = 0;  // as of latest_at_
  Totals totals_;
};

}  // namespace prorata
