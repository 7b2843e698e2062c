#include "agent/storage/repair_scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "agent/timing.hpp"
#include "base/limits.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/store/merge.hpp"

namespace prorata {
namespace {

// A larger merge waits for a longer pause, so that slow, steady appends cannot keep the agents rewriting a matrix.
constexpr double merged_bytes_per_second = 32 * mebibyte;

// Of all that a need depends on, besides time.
std::uint64_t digest_of(const Store& store, const RepairScheduler::Statuses& statuses) {
  std::string text = std::to_string(store.digest());
  for (const auto& [node, status] : statuses)
    text += fmt::format("\n{} {} {} {} {} {}", node, status.settled, status.share, status.excess_bytes,
                        status.lacking.size(), name_of(status.storing));
  return hash_of(text);
}

}  // namespace

void RepairScheduler::follow(const View& view, bool is_on_duty) {
  for (auto& [node, until] : seen_until_) until = std::min(until, now_);
  for (const Member& member : view.members) seen_until_[member.name] = never;
  while (seen_until_.size() > 2 * limits::nodes)
    seen_until_.erase(std::ranges::min_element(seen_until_, {}, [](const auto& seen) { return seen.second; }));
  for (auto& [name, seen] : cases_) seen.backoff = {};  // what failed may work with these members
  all_well_at_.reset();
  if (is_on_duty) return;
  cases_.clear();
  margins_.clear();
}

// A new layout opens a new case, so the backoff counts only if the attempt changed nothing.
void RepairScheduler::note_attempt(const std::string& name) {
  Case& seen = cases_[name];
  seen.backoff = std::clamp(2 * seen.backoff, timing::repair_backoff_min, timing::repair_backoff_max);
  seen.room = room_;
  if (seen.need == Need::merge) seen.merge_tried = seen.rank;
  seen.since = now_;
}

void RepairScheduler::correct_margin(const MatrixInfo& matrix) {
  if (margins_.contains(matrix.name)) margins_[matrix.name] = matrix.can_lose;
}

std::optional<RepairScheduler::Need> RepairScheduler::need_of(const std::string& name) const {
  return cases_.contains(name) && !store_.segments_of(name).empty() ? std::optional(cases_.at(name).need)
                                                                    : std::nullopt;
}

bool RepairScheduler::is_confirming_a_repair() const {
  return std::ranges::any_of(cases_, [&](const auto& named) {
    return named.second.need == Need::repair && now_ < named.second.since + timing::repair_confirmation;
  });
}

std::vector<std::string> RepairScheduler::due(const Statuses& statuses, bool is_deputy) {
  const std::uint64_t digest = digest_of(store_, statuses);
  if (std::exchange(all_well_at_, digest) == digest) return {};
  std::map<std::string, Case> cases;
  std::vector<std::string> chosen;
  margins_.clear();
  room_ = 0;
  storing_agents_ = 0;
  for (const auto& [node, status] : statuses) {
    if (status.storing != Storing::yes) continue;
    room_ += status.room;
    ++storing_agents_;
  }
  const auto urgency = [&](const std::string& name) {
    return std::tuple(cases.at(name).need, margins_.at(name), name);
  };
  for (const auto& [key, entry] : store_.entries()) {
    const std::string& name = entry.name;
    if (entry.parts.empty() || cases.contains(name)) continue;
    Case& before = cases_[name];
    if (room_ > before.room) before.backoff = {};  // what failed for want of memory may work now
    const auto [need, rank] = assess(name, statuses);
    const bool is_same = before.rank == rank && before.need == need;
    const Duration backoff = before.rank == rank && need != Need::drift ? before.backoff : Duration{};
    const Case& seen = cases[name] = is_same ? before
                                             : Case{.rank = rank,
                                                    .need = need,
                                                    .since = now_,
                                                    .backoff = backoff,
                                                    .room = before.room,
                                                    .merge_bytes = before.merge_bytes,
                                                    .merge_tried = before.merge_tried};
    const std::optional<Duration> wait = wait_for(seen);
    const bool is_due =
        wait && now_ >= seen.since + *wait + seen.backoff + (!is_deputy ? Duration{} : timing::deputy_wait + *wait);
    if (is_due) chosen.push_back(name);
    if (need != Need::none) all_well_at_.reset();
  }
  std::ranges::sort(chosen, {}, urgency);
  cases_ = std::move(cases);
  return chosen;
}

// The most urgent need of any segment. A merge waits for a pause in the appends, so it goes by the last segment.
std::pair<RepairScheduler::Need, Entry::Rank> RepairScheduler::assess(const std::string& name,
                                                                      const Statuses& statuses) {
  std::vector<Entry> segments;
  std::pair found(Need::none, Entry::Rank());
  for (const Entry* segment : store_.segments_of(name)) {
    if (segment->parts.empty()) continue;  // of an empty matrix, whose first append has yet to arrive here
    const Need need = assess(segments.emplace_back(*segment), statuses);
    if (found.first == Need::none || (need != Need::none && need < found.first)) found = {need, segment->rank()};
  }
  const bool is_whole = std::cmp_equal(margins_.at(name), parity_of(segments));
  const std::span<const Entry> run = plan_merge(segments, merging_at_rest(SinkSettings().chunk_bytes));
  // A merge follows the present shares too, so it comes before a mere move, unless it has been tried in vain.
  Case& seen = cases_[name];
  const bool is_next =
      found.first == Need::none || (found.first > Need::merge && seen.merge_tried != segments.back().rank());
  if (is_next && is_whole && !run.empty()) found = {Need::merge, segments.back().rank()};
  seen.merge_bytes = data_bytes_of(run);
  return found;
}

RepairScheduler::Need RepairScheduler::assess(const Entry& entry, const Statuses& statuses) {
  const Part& part = entry.parts.front();  // its holders include those of the transpose
  std::vector<double> shares;
  int margin = static_cast<int>(parity_of(entry));
  bool is_any_gone = false;  // for good
  for (const std::string& holder : part.holders) {
    const auto found = statuses.find(holder);
    const bool is_present = found != statuses.end();
    if (is_present && !std::ranges::binary_search(found->second.lacking, entry.name)) {
      if (found->second.settled) shares.push_back(found->second.share * entry.link_discount(holder));
      continue;
    }
    --margin;
    is_any_gone =
        is_any_gone || is_present || (settings_.repair_after && has_been_absent_for(holder, *settings_.repair_after));
  }
  int& least = margins_.try_emplace(entry.name, margin).first->second;
  least = std::max(std::min(least, margin), -1);

  const std::size_t possible =
      std::min(std::max(settings_.tolerate, entry.tolerate), minus_or_zero(storing_agents_, 1));
  const bool is_whole = std::cmp_equal(margin, parity_of(entry));
  const bool wants_parity = settings_.repair_after && std::cmp_less(margin, possible);
  if (!is_whole) all_well_at_.reset();  // an absence may yet come to count as a loss
  if (!is_whole) return wants_parity && is_any_gone ? Need::repair : Need::none;

  const Case& before = cases_[entry.name];
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  const bool are_agreeing = shares.size() < part.holders.size();
  const bool is_adrift = are_agreeing ? before.need == Need::drift : has_drifted(part.shares, shares);
  const std::size_t holders_wanted =
      Granularity::of(entry.entry_count(), settings_.holder_entries_min).holders(storing_agents_, parity_of(entry));
  const Need growth = holders_wanted > part.holders.size() ? Need::newcomer : Need::none;
  const auto wants_relief = [&](const std::string& holder) {
    const Status& status = statuses.at(holder);  // one that is draining is left to the client that drains it
    return status.excess_bytes > 0 || status.storing == Storing::no || status.storing == Storing::drained;
  };
  const Need change = std::ranges::any_of(part.holders, wants_relief) ? Need::relief : growth;
  const Need other = wants_parity ? Need::repair : change;
  // A need whose attempt has failed, such as a newcomer without room, must not hide a drift of the shares.
  const bool is_other_first = other != Need::none && before.need != Need::drift && before.backoff == Duration{};
  return is_adrift && !is_other_first ? Need::drift : other;
}

std::optional<Duration> RepairScheduler::wait_for(const Case& seen) const {
  const Need need = seen.need;
  if (need == Need::repair || need == Need::relief) return timing::repair_confirmation;
  if (need == Need::drift) return settings_.rebalance_after;
  if (need == Need::merge && settings_.rebalance_after)
    return timing::merge_after + from_seconds(real(seen.merge_bytes) / merged_bytes_per_second);
  if (need != Need::newcomer || !settings_.rebalance_after) return std::nullopt;
  return std::min({timing::newcomer_wait_max, *settings_.rebalance_after, settings_.repair_after.value_or(1h)});
}

bool RepairScheduler::has_been_absent_for(const std::string& node, Duration time) const {
  const auto seen = seen_until_.find(node);
  // An agent that has just started must first have had time to meet the others.
  const Instant until = seen == seen_until_.end() ? started_ + timing::roll_call_max : seen->second;
  return until != never && now_ - until >= time;
}

}  // namespace prorata
