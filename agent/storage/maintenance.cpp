#include "agent/storage/maintenance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "agent/timing.hpp"
#include "base/text.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/runtime/poll.hpp"

namespace prorata {
namespace {

Duration round_period(const MaintenanceSettings& maintenance) {
  const Duration shortest = std::min(maintenance.repair_after.value_or(1h), maintenance.rebalance_after.value_or(1h));
  return std::clamp<Duration>(shortest / 8, timing::maintenance_period_min, timing::maintenance_period_max);
}

std::string one_line(std::string text) {
  for (std::size_t at = text.find("\n  "); at != std::string::npos; at = text.find("\n  ")) text.replace(at, 3, " ");
  return text;
}

}  // namespace

Maintenance::Maintenance(Member self, MaintenanceSettings maintenance, Store& store, CommitParticipant& commits,
                         Outbox& outbox, Instant now)
    : self_(std::move(self)),
      settings_(maintenance),
      store_(store),
      commits_(commits),
      outbox_(outbox),
      started_(now),
      now_(now) {}

void Maintenance::revise(const MaintenanceSettings& maintenance) {
  settings_ = maintenance;
  view_.reset();
}

void Maintenance::receive(const Message& answer) {
  if (!session_) return;
  if (const std::optional<std::size_t> node = session_->find(answer.sender.name))
    session_->receive({.node = *node, .message = answer});
}

void Maintenance::step(const View& view, std::size_t own_index, std::uint64_t& logical_time, Instant now) {
  now_ = now;
  own_index_ = own_index;
  if (view.id != view_) follow(view);
  if (!round_ && now >= round_at_ && has_work()) begin_round(view, logical_time);
  wake_at_ = now < round_at_ && has_work() ? round_at_ : never;
  if (!round_ || !session_) return;

  session_->catch_up(logical_time);
  Session::Effects effects = session_->step(now);
  for (NodeMessage& outgoing : effects.send) {
    logical_time = std::max(logical_time, outgoing.message.clock);
    outbox_.send(member_called(session_->settings().nodes[outgoing.node].name), std::move(outgoing.message.body),
                 outgoing.message.payload);
  }
  wake_at_ = effects.wake_at;
  if (!round_->is_done()) return;
  round_->result();
  round_.reset();
  session_.reset();
  wake_at_ = round_at_;
}

void Maintenance::follow(const View& view) {
  view_ = view.id;
  for (auto& [node, until] : seen_until_) until = std::min(until, now_);
  for (const Member& member : view.members) seen_until_[member.name] = never;
  while (seen_until_.size() > 2 * limits::nodes)
    seen_until_.erase(std::ranges::min_element(seen_until_, {}, [](const auto& seen) { return seen.second; }));
  for (auto& [name, seen] : cases_) seen.backoff = {};  // what failed may work with these members
  round_at_ = std::min(round_at_, now_ + timing::repair_confirmation);
  if (own_index_ >= schedulers_on_duty) {
    cases_.clear();
    margins_.clear();
  }
}

bool Maintenance::has_work() const {
  const bool is_on_duty = own_index_ < schedulers_on_duty && (settings_.repair_after || settings_.rebalance_after);
  return (is_on_duty && (store_.has_matrices() || !margins_.empty())) ||
         std::ranges::any_of(store_.prepared(), [&](const auto& ranked) { return is_in_doubt(ranked.second); });
}

void Maintenance::begin_round(const View& view, std::uint64_t logical_time) {
  Session& session = session_.emplace(SinkSettings{.id = self_.incarnation, .nodes = view.members});
  session.catch_up(logical_time);
  session.begin(round_.emplace(round(session)).handle());
}

Task<void> Maintenance::round(Session& session) {
  std::vector<Entry> doubts;
  for (const auto& [rank, prepared] : store_.prepared()) {
    if (is_in_doubt(prepared)) doubts.push_back(prepared.entry);
  }
  for (const Entry& entry : doubts) co_await settle(session, entry);

  std::optional<std::string> name;
  if (own_index_ < schedulers_on_duty) {
    Poll<Probe, Status> poll(session, {});
    co_await poll.hear_all(timing::poll_patience);
    Statuses statuses;
    for (std::size_t node = 0; node < session.size(); ++node) {
      if (const std::optional<Status>& status = poll.answers()[node])
        statuses[session.settings().nodes[node].name] = *status;
    }
    if (!statuses.empty()) name = most_urgent(statuses);
    // A holder that lacks some blocks was counted as lost, and only a listing shows which stripes that concerns.
    if (std::ranges::any_of(statuses, [](const auto& named) { return !named.second.lacking.empty(); })) {
      const std::vector<MatrixInfo> matrices = co_await list_until(session, session.now() + timing::poll_patience);
      for (const MatrixInfo& matrix : matrices) {
        if (margins_.contains(matrix.name)) margins_[matrix.name] = matrix.can_lose;
      }
    }
  }
  if (name && cases_.contains(*name) && store_.entries().contains(*name))
    co_await tend(session, *name, cases_.at(*name).need);
  const bool is_confirming = std::ranges::any_of(cases_, [&](const auto& named) {
    return named.second.need == Need::repair && now_ < named.second.since + timing::repair_confirmation;
  });
  round_at_ = name ? now_
                   : now_ + std::min(round_period(settings_),
                                     is_confirming || !doubts.empty() ? timing::repair_confirmation : 1h);
}

// Its sink commits an entry only when every holder has prepared it, so that is what the holders go by too.
Task<void> Maintenance::settle(Session& session, Entry entry) {
  store_.fence(entry);
  Poll<CommitRequest, CommitReply> poll(session, {.request = {}, .phase = CommitRequest::Phase::fence, .entry = entry});
  try {
    co_await poll.hear_all(timing::poll_patience);
  } catch (const ClusterError&) {
    co_return;  // no sound agent refuses this
  }
  for (const std::optional<CommitReply>& reply : poll.answers()) {
    if (reply && reply->current) commits_.merge(std::span(&reply->current->entry, 1));
  }
  if (store_.find_prepared(entry) == nullptr) co_return;

  std::size_t absent = 0;
  bool have_all_prepared = true;
  for (const std::string& holder : holders_of(entry)) {
    const std::optional<std::size_t> node = session.find(holder);
    const std::optional<CommitReply> reply = node ? poll.answers()[*node] : std::nullopt;
    if (!reply && !has_been_absent_for(holder, settings_.repair_after.value_or(timing::absent_holder_wait))) co_return;
    absent += reply ? 0U : 1U;
    have_all_prepared = have_all_prepared && (!reply || reply->has_prepared);
  }
  if (!have_all_prepared) {
    store_.abandon(entry);
    outbox_.note(Level::notice, fmt::format("dropped an unfinished upload of {}", quote(entry.name)));
  } else if (absent <= parity_of(entry)) {
    // An absent holder may have committed it. If it came back with that after the rest had moved on, both would be
    // lost.
    commits_.merge(std::span(&entry, 1));
  }
}

Task<void> Maintenance::tend(Session& session, std::string name, Need need) {
  const char* doing = need == Need::repair ? "repair" : "rebalanc";
  const std::size_t tolerate = std::max(settings_.tolerate, store_.entries().at(name).tolerate);
  outbox_.note(Level::info, fmt::format("looking into {}ing {}", doing, quote(name)));
  try {
    const Rebalanced done = co_await rebalance(session, name, tolerate, Motive::maintenance);
    if (done.blocks_moved > 0) {
      outbox_.note(Level::notice, fmt::format("{}ed {}: moved {} of its {} ({}), and rebuilt {} from parity", doing,
                                              quote(name), done.blocks_moved, format_count(done.blocks, "block"),
                                              format_bytes(done.bytes_moved), done.blocks_rebuilt));
    }
  } catch (const NotFound&) {
    co_return;
  } catch (const Error& error) {
    outbox_.note(Level::warning, one_line(error.what()));
  }
  // A new layout opens a new case, so this counts only if there is none.
  Case& seen = cases_[name];
  seen.backoff = std::clamp(2 * seen.backoff, timing::repair_backoff_min, timing::repair_backoff_max);
  seen.room = room_;
  seen.since = now_;
}

// Brings the cases up to date, and picks one that is due.
std::optional<std::string> Maintenance::most_urgent(const Statuses& statuses) {
  std::map<std::string, Case> cases;
  std::optional<std::string> chosen;
  margins_.clear();
  room_ = 0;
  for (const auto& [node, status] : statuses) room_ += status.room;
  const auto urgency = [&](const std::string& name) { return std::pair(cases.at(name).need, margins_.at(name)); };
  for (const auto& [name, entry] : store_.entries()) {
    if (entry.parts.empty()) continue;
    Case& before = cases_[name];
    if (room_ > before.room) before.backoff = {};  // what failed for want of memory may work now
    const Need need = need_of(entry, statuses);
    const bool is_same = before.rank == entry.rank() && before.need == need;
    const Duration backoff = before.rank == entry.rank() && need != Need::drift ? before.backoff : Duration{};
    const Case& seen = cases[name] =
        is_same ? before
                : Case{.rank = entry.rank(), .need = need, .since = now_, .backoff = backoff, .room = before.room};
    const std::optional<Duration> wait = wait_for(need);
    const bool is_due = wait && now_ >= seen.since + *wait + seen.backoff +
                                            (own_index_ == 0 ? Duration{} : timing::deputy_wait + *wait);
    if (is_due && (!chosen || urgency(name) < urgency(*chosen))) chosen = name;
  }
  cases_ = std::move(cases);
  return chosen;
}

Maintenance::Need Maintenance::need_of(const Entry& entry, const Statuses& statuses) {
  const Part& part = entry.parts.front();  // whose holders include the transpose's
  std::vector<double> shares;
  int margin = static_cast<int>(parity_of(entry));
  bool is_any_gone = false;  // for good
  for (const std::string& holder : part.holders) {
    const auto found = statuses.find(holder);
    const bool is_present = found != statuses.end();
    if (is_present && std::ranges::count(found->second.lacking, entry.name) == 0) {
      if (found->second.settled) shares.push_back(found->second.share);
      continue;
    }
    --margin;
    is_any_gone =
        is_any_gone || is_present || (settings_.repair_after && has_been_absent_for(holder, *settings_.repair_after));
  }
  margins_[entry.name] = std::max(margin, -1);

  const std::size_t possible = std::min(std::max(settings_.tolerate, entry.tolerate), statuses.size() - 1);
  const bool is_whole = std::cmp_equal(margin, parity_of(entry));
  const bool wants_parity = settings_.repair_after && std::cmp_less(margin, possible);
  if (!is_whole) return wants_parity && is_any_gone ? Need::repair : Need::none;

  const Case& before = cases_[entry.name];
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  const bool are_agreeing = shares.size() < part.holders.size();
  const bool is_adrift = are_agreeing ? before.need == Need::drift : has_drifted(part.shares, shares);
  const Need growth = statuses.size() > part.holders.size() ? Need::newcomer : Need::none;
  const auto is_overfull = [&](const std::string& holder) { return statuses.at(holder).excess_bytes > 0; };
  const Need change = std::ranges::any_of(part.holders, is_overfull) ? Need::relief : growth;
  const Need other = wants_parity ? Need::repair : change;
  // A need that has been tried in vain, as for a newcomer without room, must not hide a straggler.
  const bool is_other_first = other != Need::none && before.need != Need::drift && before.backoff == Duration{};
  return is_adrift && !is_other_first ? Need::drift : other;
}

std::optional<Duration> Maintenance::wait_for(Need need) const {
  if (need == Need::repair || need == Need::relief) return timing::repair_confirmation;
  if (need == Need::drift) return settings_.rebalance_after;
  if (need != Need::newcomer || !settings_.rebalance_after) return std::nullopt;
  return std::min({timing::newcomer_wait_max, *settings_.rebalance_after, settings_.repair_after.value_or(1h)});
}

bool Maintenance::has_been_absent_for(const std::string& node, Duration time) const {
  const auto seen = seen_until_.find(node);
  // An agent that has just started must first have had time to meet the others.
  const Instant until = seen == seen_until_.end() ? started_ + timing::roll_call_max : seen->second;
  return until != never && now_ - until >= time;
}

bool Maintenance::is_in_doubt(const Prepared& prepared) const {
  return prepared.is_fenced || now_ - prepared.since >= timing::commit_doubt_after;
}

}  // namespace prorata
