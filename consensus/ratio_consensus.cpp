#include "consensus/ratio_consensus.hpp"

#include <algorithm>

#include "base/invariant.hpp"

namespace prorata {
namespace {

// Rounding in the running sums keeps ratios from agreeing more closely than this.
constexpr double finest_tolerance = 1e-11;

void add(Mass& to, const Mass& mass) {
  to.work += mass.work;
  to.rate += mass.rate;
  to.demand += mass.demand;
}

void widen(RatioRange& range, RatioRange by) {
  range.lo = std::min(range.lo, by.lo);
  range.hi = std::max(range.hi, by.hi);
}

}  // namespace

RatioConsensus::RatioConsensus(Position position, Mass own, double tolerance)
    : position_(position),
      tolerance_(tolerance),
      held_(own),
      held_in_window_(held_ratio()),
      in_links_(position.in_degree) {
  push_.window = 1;  // a neighbour not heard from yet is in window 0
}

bool RatioConsensus::receive(std::size_t in_link, const Push& push) {
  invariant(in_link < in_links_.size());
  Push& latest = in_links_[in_link].latest;
  if (latest.settled || (!push.settled && push.round <= latest.round)) return true;
  // Pacing keeps everyone within the diameter of our own round, and totals only grow.
  const bool is_possible =
      push.settled || (push.round <= push_.round + position_.diameter && push.total.work >= latest.total.work &&
                       push.total.rate >= latest.total.rate && push.total.demand >= latest.total.demand);
  if (is_possible) latest = push;
  return is_possible;
}

bool RatioConsensus::advance() {
  if (push_.settled) return false;
  if (in_links_.empty()) {
    settle(held_ratio().hi);
    return true;
  }
  std::uint64_t slowest = in_links_.front().latest.round;
  for (const InLink& link : in_links_) {
    if (link.latest.settled) {
      settle(link.latest.range.hi);
      return true;
    }
    slowest = std::min(slowest, link.latest.round);
  }
  // Stay within one round of every in-neighbour, or all mass would drain into the links of a frozen agent.
  if (slowest < push_.round) return false;
  push_.round = slowest + 1;
  absorb();
  advance_window();
  split();
  return true;
}

std::optional<double> RatioConsensus::result() const {
  return push_.settled ? std::optional(push_.range.hi) : std::nullopt;
}

std::optional<double> RatioConsensus::estimate() const {
  if (push_.settled || held_.rate <= 0) return result();
  return held_.work / held_.rate;
}

void RatioConsensus::absorb() {
  for (auto& [latest, absorbed] : in_links_) {
    add(held_, {.work = latest.total.work - absorbed.work,
                .rate = latest.total.rate - absorbed.rate,
                .demand = latest.total.demand - absorbed.demand});
    absorbed = latest.total;
  }
  widen(held_in_window_, held_ratio());
}

// The stopping rule. The range that a window collects covers every ratio held anywhere during the previous window, and
// so also the mass still on the links. The true ratio is a weighted mean of those ratios, so it lies in the range.
void RatioConsensus::advance_window() {
  std::uint64_t hops = position_.diameter;
  for (const InLink& link : in_links_) {
    const Push& theirs = link.latest;
    if (theirs.window < push_.window) {
      hops = 0;
    } else if (theirs.window == push_.window) {
      widen(push_.range, theirs.range);
      hops = std::min(hops, theirs.hops + 1);
    } else {
      push_.range = RatioRange{};  // the neighbour is ahead, so its range for our window is unknown
    }
  }
  push_.hops = hops;
  if (hops < position_.diameter) return;
  if (is_narrow(push_.range)) {
    settle(push_.range.hi);
    return;
  }
  ++push_.window;
  push_.hops = 0;
  push_.range = held_in_window_;
  held_in_window_ = held_ratio();
}

void RatioConsensus::split() {
  const double parts = real(position_.out_degree + 1);
  held_ = {.work = held_.work / parts, .rate = held_.rate / parts, .demand = held_.demand / parts};
  add(push_.total, held_);
}

void RatioConsensus::settle(double ratio) {
  push_.settled = true;
  push_.range = {.lo = ratio, .hi = ratio};
}

RatioRange RatioConsensus::held_ratio() const {
  if (held_.rate <= 0) return RatioRange{};
  const double ratio = held_.work / held_.rate;
  return {.lo = ratio, .hi = ratio};
}

// Claims are differences of T and a backlog, so a job that is a small part of all work needs T to be
// more precise by that factor.
bool RatioConsensus::is_narrow(RatioRange range) const {
  if (range.lo <= 0) return false;
  const double demand_part = std::min(1.0, held_.demand / held_.work);
  return range.hi - range.lo <= std::max(tolerance_ * demand_part, finest_tolerance) * range.lo;
}

}  // namespace prorata
