#include "compute/pace_tracker.hpp"

#include <algorithm>

namespace prorata {
namespace {

constexpr double history_kept = 0.5;     // from one job to the next
constexpr double weight_of_guess = 0.1;  // of a job, for the guess that a holder is as punctual as the rest

}  // namespace

PaceTracker::PaceTracker(const Layout& layout, PaceHistory history)
    : holders_(layout.holders), history_(std::move(history)) {
  history_.resize(layout.holders);
  for (Block block = 0; block < layout.blocks(); ++block) {
    if (!layout.is_parity(block)) ++holders_[layout.holder_of[block]].data_blocks;
  }
}

void PaceTracker::expect(std::size_t holder, std::size_t blocks, double now) {
  Holder& state = holders_[holder];
  if (state.last_expected == 0) state.since = now;
  state.expected = blocks;
  if (blocks > 0) state.last_expected = blocks;
}

void PaceTracker::note_delivery(std::size_t holder, std::size_t blocks, double now) {
  Holder& state = holders_[holder];
  state.record.seconds += now - state.since;
  state.record.blocks += real(blocks);
  state.since = now;
  state.last_expected = state.expected = minus_or_zero(state.expected, blocks);
}

void PaceTracker::note_idle(std::size_t holder) {
  Holder& state = holders_[holder];
  if (state.expected == 0) state.last_expected = 0;
}

void PaceTracker::estimate(std::vector<Pace>& paces, double now) const {
  const double job_seconds = typical_job_seconds();
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const double seconds = state.record.seconds + history_[holder].seconds + (weight_of_guess * job_seconds);
    const double blocks =
        state.record.blocks + history_[holder].blocks + (weight_of_guess * std::max(state.data_blocks, 1.0));
    Pace& pace = paces[holder];
    pace.since = state.since;
    pace.per_block = seconds / blocks;
    const bool is_awaited = state.last_expected > 0 && job_seconds > 0;
    pace.overdue = is_awaited ? std::max(0.0, now - state.since - (real(state.last_expected) * pace.per_block)) : 0;
  }
}

PaceHistory PaceTracker::history(double now) const {
  PaceHistory history;
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const double fruitless = state.last_expected > 0 ? now - state.since : 0;
    history.push_back({.seconds = history_kept * (history_[holder].seconds + state.record.seconds + fruitless),
                       .blocks = history_kept * (history_[holder].blocks + state.record.blocks)});
  }
  return history;
}

// The median time that the holders who have delivered anything need for their own data.
double PaceTracker::typical_job_seconds() const {
  std::vector<double> seconds;
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const double blocks = state.record.blocks + history_[holder].blocks;
    if (blocks < 0.5) continue;
    seconds.push_back((state.record.seconds + history_[holder].seconds) * std::max(state.data_blocks, 1.0) / blocks);
  }
  if (seconds.empty()) return 0;
  std::ranges::sort(seconds);
  return seconds[(seconds.size() - 1) / 2];
}

}  // namespace prorata
