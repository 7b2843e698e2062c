#include "agent/storage/maintenance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "agent/timing.hpp"
#include "base/text.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/spawned.hpp"
#include "sink/store/merge.hpp"

namespace prorata {
namespace {

// Larger matrices fill the links alone, and would only delay the most endangered.
constexpr std::size_t bytes_at_once_max = 64 * mebibyte;

Duration round_period(const MaintenanceSettings& maintenance) {
  const Duration shortest = std::min(maintenance.repair_after.value_or(1h), maintenance.rebalance_after.value_or(1h));
  return std::clamp<Duration>(shortest / 8, timing::maintenance_period_min, timing::maintenance_period_max);
}

std::size_t least_room_in(const RepairScheduler::Statuses& statuses) {
  std::size_t least = SIZE_MAX;
  for (const auto& [node, status] : statuses) {
    if (status.storing == Storing::yes) least = std::min(least, status.room);
  }
  return least;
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
      scheduler_(settings_, store, now),
      now_(now) {}

void Maintenance::revise(const MaintenanceSettings& maintenance) {
  settings_ = maintenance;
  view_.reset();
}

void Maintenance::receive(const Message& answer) {
  if (!session_) return;
  if (const std::optional<NodeId> node = session_->find(answer.sender.name))
    session_->receive({.node = *node, .message = answer});
}

void Maintenance::step(const View& view, std::size_t own_index, std::uint64_t& logical_time, Instant now) {
  now_ = now;
  own_index_ = own_index;
  scheduler_.set_time(now);
  if (std::exchange(view_, view.id) != view.id) {
    scheduler_.follow(view, own_index < schedulers_on_duty);
    round_at_ = std::min(round_at_, now + timing::repair_confirmation);
  }
  if (!round_ && now >= round_at_ && has_work()) begin_round(view, logical_time);
  wake_at_ = now < round_at_ && has_work() ? round_at_ : never;
  if (!round_ || !session_) return;

  session_->catch_up(logical_time);
  Session::Effects effects = session_->step(now);
  for (NodeMessage& outgoing : effects.send) {
    logical_time = std::max(logical_time, outgoing.message.clock);
    outbox_.send(node_called(session_->settings().nodes[outgoing.node].name), std::move(outgoing.message.body),
                 outgoing.message.payload);
  }
  wake_at_ = effects.wake_at;
  if (!round_->is_done()) return;
  round_->result();
  round_.reset();
  session_.reset();
  wake_at_ = round_at_;
}

bool Maintenance::has_work() const {
  const bool is_on_duty = own_index_ < schedulers_on_duty && (settings_.repair_after || settings_.rebalance_after);
  return (is_on_duty && (store_.has_matrices() || !margins().empty())) ||
         std::ranges::any_of(store_.prepared(), [&](const auto& ranked) { return is_in_doubt(ranked.second); });
}

void Maintenance::begin_round(const View& view, std::uint64_t logical_time) {
  Session& session = session_.emplace(
      SinkSettings{.id = self_.incarnation, .nodes = view.members, .holder_entries_min = settings_.holder_entries_min});
  session.catch_up(logical_time);
  session.begin(round_.emplace(round(session)).handle());
}

Task<void> Maintenance::round(Session& session) {
  std::vector<Entry> doubts;
  for (const auto& [rank, prepared] : store_.prepared()) {
    if (is_in_doubt(prepared)) doubts.push_back(prepared.entry);
  }
  for (const Entry& entry : doubts) co_await settle(session, entry);

  std::vector<std::string> due;
  std::size_t least_room = SIZE_MAX;
  if (own_index_ < schedulers_on_duty) {
    Poll<Probe, Status> poll(session, {});
    co_await poll.hear_all(timing::poll_patience);
    RepairScheduler::Statuses statuses;
    for (NodeId node = 0; node < session.size(); ++node) {
      if (const std::optional<Status>& status = poll.answers()[node])
        statuses[session.settings().nodes[node].name] = *status;
    }
    least_room = least_room_in(statuses);
    if (!statuses.empty()) due = scheduler_.due(statuses, own_index_ > 0);
    // The scheduler counts a holder that lacks any block as lost. Only a listing shows which stripes are affected.
    if (std::ranges::any_of(statuses, [](const auto& named) { return !named.second.lacking.empty(); })) {
      const std::vector<MatrixInfo> matrices = co_await list_until(session, session.now() + timing::poll_patience);
      for (const MatrixInfo& matrix : matrices) scheduler_.correct_margin(matrix);
    }
  }
  co_await attend_all(session, due, least_room);
  const bool is_confirming = scheduler_.is_confirming_a_repair();
  round_at_ = !due.empty() ? now_
                           : now_ + std::min(round_period(settings_),
                                             is_confirming || !doubts.empty() ? timing::repair_confirmation : 1h);
}

// Fences the sink and applies its rule: commit the entry if every holder has prepared it, and otherwise abandon it.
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
  if (entry.is_append()) {
    const Fate fate = settled_fate_of(entry, replies_by_name(session, poll.answers()));
    if (fate == Fate::chosen) commits_.merge(std::span(&entry, 1));
    if (fate == Fate::lost) store_.abandon(entry);
    co_return;
  }

  std::size_t absent = 0;
  bool have_all_prepared = true;
  for (const std::string& holder : holders_of(entry)) {
    const std::optional<NodeId> node = session.find(holder);
    const std::optional<CommitReply> reply = node ? poll.answers()[*node] : std::nullopt;
    if (!reply && !scheduler_.has_been_absent_for(holder, settings_.repair_after.value_or(timing::absent_holder_wait)))
      co_return;
    absent += reply ? 0U : 1U;
    have_all_prepared = have_all_prepared && (!reply || reply->has_prepared);
  }
  if (!have_all_prepared) {
    store_.abandon(entry);
    outbox_.note(Level::notice, fmt::format("dropped an unfinished upload of {}", quote(entry.name)));
  } else if (absent <= parity_of(entry)) {
    // An absent holder may have committed the entry. If it came back after the rest had dropped their blocks, both the
    // old and the new matrix would be lost.
    commits_.merge(std::span(&entry, 1));
  }
}

// Starts on the matrices in order, until the order may be out of date. Moving a small matrix is mostly waiting for
// answers, so several move at once. Each plans as if it had the free memory to itself, so together they must fit `room`
// on any one agent.
Task<void> Maintenance::attend_all(Session& session, std::vector<std::string> names, std::size_t room) {
  struct Running {
    Running(std::size_t size, Session& session, Task<void> attending)
        : bytes(size), task(session, std::move(attending)) {}
    std::size_t bytes;
    Spawned<void> task;
  };
  std::list<Running> running;
  std::size_t bytes = 0;
  const std::optional<ViewId> view = view_;
  const Instant deadline = now_ + round_period(settings_);
  for (auto next = names.begin();;) {
    for (; next != names.end() && running.size() < matrices_at_once && view_ == view && now_ <= deadline; ++next) {
      const std::optional<RepairScheduler::Need> need = scheduler_.need_of(*next);
      std::size_t size = 0;
      for (const Entry* segment : store_.segments_of(*next)) size += bytes_of(*segment);
      if (!running.empty() && bytes + size > std::min(room / 2, bytes_at_once_max)) break;
      if (need) bytes += running.emplace_back(size, session, attend(session, *next, *need)).bytes;
    }
    if (running.empty()) break;
    const auto done = std::ranges::find_if(running, [](const Running& one) { return one.task.is_done(); });
    if (done == running.end()) {
      co_await session.wait_until(never);
      continue;
    }
    done->task.result();
    bytes -= done->bytes;
    running.erase(done);
  }
}

Task<void> Maintenance::attend(Session& session, std::string name, RepairScheduler::Need need) {
  try {
    if (need == RepairScheduler::Need::merge) {
      const MatrixInfo merged = co_await merge_segments(session, name);
      outbox_.note(Level::info, fmt::format("{} now has {}", quote(name), format_count(merged.segments, "segment")));
    } else {
      co_await lay_out_again(session, name, need == RepairScheduler::Need::repair);
    }
  } catch (const NotFound&) {
    co_return;
  } catch (const Error& error) {
    outbox_.note(Level::warning, one_line(error.what()));
  }
  scheduler_.note_attempt(name);
}

Task<void> Maintenance::lay_out_again(Session& session, std::string name, bool is_repair) {
  const char* doing = is_repair ? "repair" : "rebalanc";
  const std::size_t tolerate = std::max(settings_.tolerate, store_.segments_of(name).front()->tolerate);
  outbox_.note(Level::info, fmt::format("looking into {}ing {}", doing, quote(name)));
  const Rebalanced done = co_await rebalance(session, name, tolerate, Motive::maintenance);
  for (const std::string& warning : done.warnings) outbox_.note(Level::info, one_line(warning));
  if (done.blocks_moved > 0) {
    outbox_.note(Level::notice, fmt::format("{}ed {}: moved {} of its {} ({}), and rebuilt {} from parity", doing,
                                            quote(name), done.blocks_moved, format_count(done.blocks, "block"),
                                            format_bytes(done.bytes_moved), done.blocks_rebuilt));
  }
}

bool Maintenance::is_in_doubt(const Prepared& prepared) const {
  return prepared.is_fenced || now_ - prepared.since >= timing::commit_doubt_after;
}

}  // namespace prorata
