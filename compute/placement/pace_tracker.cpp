#include "compute/placement/pace_tracker.hpp"

#include <algorithm>
#include <cmath>

namespace prorata {
namespace {

constexpr double history_kept = 0.75;    // the weight that history keeps from one job to the next
constexpr double weight_of_guess = 0.1;  // in jobs: the weight of the prior that a holder is as punctual as the rest

// As for TCP's retransmission timer, lateness counts only beyond this multiple of the usual deviation.
constexpr double jitters_tolerated = 3;
constexpr double surprising_miss = 0.25;  // of a job's time; a miss this far beyond the usual resets a holder's history

double lower_median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

}  // namespace

PaceTracker::PaceTracker(const Layout& layout, PaceHistory history)
    : holders_(layout.holders), history_(std::move(history)) {
  history_.resize(layout.holders);
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    if (!layout.is_parity(block)) ++holders_[layout.holder_of[block]].data_blocks;
  }
  std::vector<double> jitters;
  for (const PaceRecord& record : history_) jitters.push_back(record.jitter);
  usual_lateness_ = std::max(jitters_tolerated * lower_median(std::move(jitters)), handover_seconds);
}

void PaceTracker::expect(HolderId holder, std::size_t blocks, double now) {
  Holder& state = holders_[holder];
  if (state.last_expected == 0) state.since = now;
  state.expected = blocks;
  if (blocks > 0) state.last_expected = blocks;
}

void PaceTracker::note_delivery(HolderId holder, std::size_t blocks, double now) {
  Holder& state = holders_[holder];
  state.record.seconds += now - state.since;
  state.record.blocks += real(blocks);
  state.since = now;
  state.last_expected = state.expected = minus_or_zero(state.expected, blocks);
}

void PaceTracker::note_idle(HolderId holder) {
  Holder& state = holders_[holder];
  if (state.expected == 0) state.last_expected = 0;
}

void PaceTracker::estimate(ByHolder<Pace>& paces, double now) const {
  const double job_seconds = typical_job_seconds();
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const double seconds = state.record.seconds + history_[holder].seconds + (weight_of_guess * job_seconds);
    const double blocks =
        state.record.blocks + history_[holder].blocks + (weight_of_guess * std::max(state.data_blocks, 1.0));
    Pace& pace = paces[holder];
    pace.per_block = seconds / blocks;
    pace.since = state.since;
    pace.overdue = 0;
    if (state.last_expected == 0) {
      // A holder that is idle early has only been lucky, and must not take over work that others are about to deliver.
      pace.since = state.record.blocks == 0 && now == 0
                       ? 0
                       : std::max(now, state.record.blocks * pace.per_block) + usual_lateness_;
    } else if (job_seconds > 0) {
      const double due = state.since + (real(state.last_expected) * pace.per_block);
      pace.overdue = std::max(0.0, now - due - usual_lateness_);
    }
  }
}

PaceHistory PaceTracker::history(double now) const {
  PaceHistory history;
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const PaceRecord& past = history_[holder];
    const double seconds = state.record.seconds + (state.last_expected > 0 ? now - state.since : 0);
    const double forecast = std::min(now, state.record.blocks * past.seconds / std::max(past.blocks, 1e-9));
    const double miss = past.seconds > 0 ? std::abs(seconds - forecast) : 0;
    // Noise is averaged out, but a holder that has plainly changed is judged afresh.
    const double kept = miss > usual_lateness_ + (surprising_miss * now) ? 0 : 1;
    history.push_back({.seconds = history_kept * ((kept * past.seconds) + seconds),
                       .blocks = history_kept * ((kept * past.blocks) + state.record.blocks),
                       .jitter = (history_kept * past.jitter) + ((1 - history_kept) * miss)});
  }
  return history;
}

// The median time that the holders who have delivered anything need for their own data.
double PaceTracker::typical_job_seconds() const {
  std::vector<double> seconds;
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const Holder& state = holders_[holder];
    const double blocks = state.record.blocks + history_[holder].blocks;
    if (blocks < 0.5) continue;
    seconds.push_back((state.record.seconds + history_[holder].seconds) * std::max(state.data_blocks, 1.0) / blocks);
  }
  return lower_median(std::move(seconds));
}

}  // namespace prorata
