#include "consensus/membership.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "consensus/timing.hpp"

namespace prorata {
Membership::Membership(Member self, Roster roster, Instant now)
    : self_(std::move(self)), roster_(std::move(roster)), roster_digest_(roster_.digest_of_names()) {
  adopt(make_view({.epoch = 1, .author = self_.incarnation}, roster_, {self_}), now);
  if (roster_.nodes.size() > 1) start_roll_call(now);
}

void Membership::receive(const Beat& beat, Instant now) {
  if (beat.sender.name == self_.name || !is_welcome(beat.sender, now)) return;
  highest_epoch_ = std::max(highest_epoch_, beat.view.epoch);
  if (const auto index = view_.find(beat.sender.name, beat.sender.incarnation)) {
    if (beat.view == view_.id && last_heard_.contains(*index)) last_heard_[*index] = now;
    // Views spread along the overlay. A member that is still behind at a roll call was not reached that way.
    const bool is_ours_to_tell =
        (roll_call_ && beat.answers) || std::ranges::count(view_.links[own_index_], *index) > 0;
    if (beat.view < view_.id && is_ours_to_tell) output_.announce_to.insert(beat.sender.contact());
  }
  if (beat.asks) {
    if (beat.is_roll_call) give_way(now);
    Beat answer = own_beat();
    answer.answers = beat.asks;
    answer.peers = view_.members.size() - (view_.find(beat.sender.name) ? 1 : 0);
    output_.beats.push_back({.to = beat.sender.contact(), .beat = std::move(answer)});
  } else if (beat.answers) {
    note_answer(beat, now);
  } else if (beat.view > view_.id) {
    ask(beat.sender.contact(), now);  // shows the sender that its announcement was lost
  }
}

void Membership::receive(const View& view, Instant now) {
  if (view.id <= view_.id || !view.find(self_.name, self_.incarnation)) return;
  adopt(view, now);
  drop_departed(now);  // its author may have missed a farewell
  if (is_roster_new_ || has_retired_member()) start_roll_call(now);
}

void Membership::note_farewell(const std::string& name, std::uint64_t incarnation, Instant now) {
  if (name == self_.name || !view_.find(name, incarnation)) return;
  if (departed_.size() >= limits::nodes) departed_.clear();
  departed_[name] = incarnation;
  drop_departed(now);
  if (is_roster_new_ || has_retired_member()) start_roll_call(now);
}

void Membership::follow(Roster roster, Instant now) {
  for (const Member& node : roster_.nodes) retired_.insert(node.name);
  for (const Member& node : roster.nodes) retired_.erase(node.name);
  invariant(!retired_.contains(self_.name));
  roster_ = std::move(roster);
  roster_digest_ = roster_.digest_of_names();
  is_roster_new_ = true;
  find_absent_nearby();
  roll_call_.reset();
  start_roll_call(now);
}

Membership::Output Membership::step(Instant now) {
  slack_ = health_.slack(now);
  const auto is_silent = [&](const auto& neighbour) {
    return now - neighbour.second >= timing::heartbeat_silence_max + slack_;
  };
  // Only the neighbours of a silent agent want a call, so they need less of a stagger.
  if (std::ranges::any_of(last_heard_, is_silent)) start_roll_call(now, timing::roll_call_stagger / 4);
  if (roll_call_ && now >= roll_call_->started) continue_roll_call(*roll_call_, now);
  if (now >= beat_at_) send_beats(now);
  return std::exchange(output_, {});
}

Instant Membership::wake_at() const {
  if (roll_call_) return std::min(beat_at_, roll_call_->ask_at);
  Instant wake = beat_at_;
  for (const auto& [neighbour, heard] : last_heard_)
    wake = std::min(wake, heard + timing::heartbeat_silence_max + slack_);
  return wake;
}

std::vector<Contact> Membership::out_neighbours() const {
  std::vector<Contact> neighbours;
  for (const std::size_t to : view_.links[own_index_]) neighbours.push_back(view_.members[to].contact());
  return neighbours;
}

std::optional<Contact> Membership::contact_of(const std::string& name) const {
  for (const std::vector<Member>* nodes : {&view_.members, &roster_.nodes}) {
    const auto found = std::ranges::find(*nodes, name, &Member::name);
    if (found != nodes->end()) return found->contact();
  }
  return std::nullopt;
}

std::optional<Duration> Membership::round_trip_to(const std::string& name) const {
  const auto found = round_trips_.find(name);
  return found == round_trips_.end() ? std::nullopt : std::optional(found->second);
}

void Membership::adopt(View view, Instant now) {
  for (const Member& member : view_.members) {
    if (!view.find(member.name, member.incarnation)) damper_.note_departure(member.name, now);
  }
  view_ = std::move(view);
  highest_epoch_ = std::max(highest_epoch_, view_.id.epoch);
  roll_call_.reset();
  beat_at_ = now;

  const auto own_index = view_.find(self_.name);
  invariant(own_index.has_value());
  own_index_ = own_index.value_or(0);
  for (Contact& neighbour : out_neighbours()) output_.announce_to.insert(std::move(neighbour));
  last_heard_.clear();
  const Digraph senders = reversed(view_.links);
  for (const std::size_t from : senders[own_index_]) last_heard_[from] = now;
  std::erase_if(round_trips_, [&](const auto& entry) { return !view_.find(entry.first); });
  find_absent_nearby();
}

void Membership::announce(std::vector<Member> present, Instant now) {
  adopt(make_view({.epoch = highest_epoch_ + 1, .author = self_.incarnation}, roster_, std::move(present)), now);
}

void Membership::drop_departed(Instant now) {
  std::vector<Member> present = view_.members;
  if (std::erase_if(present, [&](const Member& member) { return has_departed(member); }) > 0) {
    announce(std::move(present), now);
  }
}

void Membership::find_absent_nearby() {
  std::vector<bool> present;
  std::size_t own_place = 0;
  for (const Member& node : roster_.nodes) {
    if (node.name == self_.name) own_place = present.size();
    present.push_back(view_.find(node.name).has_value());
  }
  absent_nearby_.clear();
  for (const std::size_t node : look_through_absent(roster_.overlay.links, present, own_place).absent) {
    absent_nearby_.push_back(roster_.nodes[node].contact());
  }
}

void Membership::send_beats(Instant now) {
  beat_at_ = now + timing::heartbeat_period;
  const std::vector<Contact> neighbours = out_neighbours();
  for (const Contact& neighbour : neighbours) output_.beats.push_back({.to = neighbour, .beat = own_beat()});
  if (roll_call_) return;
  for (std::size_t asked = 0; asked < std::min(absent_nearby_.size(), small_cluster_max); ++asked)
    ask(absent_nearby_[absent_asked_++ % absent_nearby_.size()], now);
  // Each heartbeat times the round trip of one link, in turn.
  if (!neighbours.empty()) ask(neighbours[beats_sent_++ % std::min(neighbours.size(), timed_links_max)], now);
}

void Membership::ask(Contact node, Instant now, bool is_roll_call) {
  Beat question = own_beat();
  question.asks = now;
  question.is_roll_call = is_roll_call;
  output_.beats.push_back({.to = std::move(node), .beat = std::move(question)});
}

void Membership::note_answer(const Beat& beat, Instant now) {
  if (beat.answers > now || beat.answers < now - timing::answer_age_max - slack_) return;
  if (view_.find(beat.sender.name, beat.sender.incarnation)) {
    round_trips_[beat.sender.name] = now - beat.answers.value_or(now);
  } else {
    start_roll_call(now);
  }
  if (!roll_call_ || roll_call_->answers.size() + 1 >= limits::nodes) return;
  Beat& kept = roll_call_->answers[beat.sender.name];
  // A call that ended while a new view was spreading would drop the members who have it already.
  if (!kept.answers || kept.view < beat.view) roll_call_->last_news = now;
  if (beat.answers >= kept.answers) kept = beat;
}

void Membership::start_roll_call(Instant now, Duration stagger) {
  if (roll_call_) return;
  Instant start = now;
  if (roster_.nodes.size() > small_cluster_max) {
    const auto rank = std::ranges::find(roster_.nodes, self_.name, &Member::name) - roster_.nodes.begin();
    start += from_seconds(to_seconds(stagger + (slack_ / 4)) * std::log2(1 + static_cast<double>(rank)));
  }
  roll_call_ = RollCall{.wanted_at = now, .started = start, .ask_at = start, .last_news = now, .answers = {}};
}

// The other call will most likely end in a view that makes this one needless. If it does not, as when the two agents
// reach different nodes, this call must still take place, so it is put off only so far.
void Membership::give_way(Instant now) {
  if (!roll_call_ || now >= roll_call_->started) return;
  const Duration for_one_call = (2 * timing::roll_call_max) + slack_;
  const Instant start = std::min(now + for_one_call, roll_call_->wanted_at + (4 * for_one_call));
  roll_call_->started = roll_call_->ask_at = std::max(roll_call_->started, start);
}

void Membership::continue_roll_call(RollCall& call, Instant now) {
  std::map<ViewId, std::size_t> answers_from;
  for (const auto& [name, answer] : call.answers) ++answers_from[answer.view];

  const auto answered = [&](const Member& node) { return node.name == self_.name || call.answers.contains(node.name); };
  const bool have_all_answered = std::ranges::all_of(roster_.nodes, answered);

  std::vector<Member> present{self_};
  bool overtaken = false;
  for (const auto& [name, answer] : call.answers) {
    const bool ours = answer.view <= view_.id && view_.find(name, answer.sender.incarnation);
    // Another view joins whole or not at all. Otherwise two nodes that cannot reach each other would keep pulling the
    // remaining members into their own views. If all nodes have answered, so have its members, wherever they now are.
    const bool is_whole =
        answers_from[answer.view] >= answer.peers || (have_all_answered && answer.roster_digest == roster_digest_);
    if (!ours && !is_whole) continue;
    present.push_back(answer.sender);
    overtaken = overtaken || answer.view > view_.id;
  }

  const bool all_taken = present.size() == call.answers.size() + 1;
  const bool complete = all_taken && std::ranges::all_of(view_.members, answered);
  const Duration waited = now - call.started;
  // While answers still come in, the rest may only be queued behind them.
  const bool is_over =
      waited >= timing::roll_call_max + slack_ &&
      (now - call.last_news >= (timing::roll_call_max / 3) + slack_ || waited >= 4 * (timing::roll_call_max + slack_));
  if (is_over || (complete && (waited >= timing::roll_call_period || have_all_answered))) {
    conclude(call, std::move(present), overtaken, now);
    return;
  }
  if (now < call.ask_at) return;
  call.ask_at = now + timing::roll_call_period;
  // If another view has answered only in part, it may have changed between two answers, so all nodes are asked again.
  call_the_roll(call, !all_taken, now);
}

void Membership::call_the_roll(const RollCall& call, bool asks_all, Instant now) {
  const auto must_ask = [&](const Member& node) {
    return node.name != self_.name && (asks_all || !call.answers.contains(node.name));
  };
  for (const Member& member : view_.members) {
    if (must_ask(member)) ask(member.contact(), now, true);
  }
  for (const Member& node : roster_.nodes) {
    if (!view_.find(node.name) && must_ask(node)) ask(node.contact(), now, true);
  }
}

void Membership::conclude(const RollCall& call, std::vector<Member> present, bool must_announce, Instant now) {
  // Retired nodes are dropped only once all members have our roster, or an outdated member would keep re-adding them.
  const auto has_our_roster = [&](const auto& answer) {
    return retired_.contains(answer.first) || answer.second.roster_digest == roster_digest_;
  };
  if (std::ranges::all_of(call.answers, has_our_roster)) {
    std::erase_if(present, [&](const Member& member) { return retired_.contains(member.name); });
  }
  roll_call_.reset();
  for (auto& [neighbour, heard] : last_heard_) heard = now;
  if (std::exchange(is_roster_new_, false)) {
    const View by_roster = make_view(view_.id, roster_, present);
    must_announce = must_announce || by_roster.members != view_.members || by_roster.links != view_.links;
  }
  if (must_announce || !std::ranges::is_permutation(present, view_.members)) announce(std::move(present), now);
}

bool Membership::has_departed(const Member& member) const {
  const auto found = departed_.find(member.name);
  return found != departed_.end() && found->second == member.incarnation;
}

bool Membership::has_retired_member() const {
  return std::ranges::any_of(retired_, [&](const std::string& name) { return view_.find(name).has_value(); });
}

bool Membership::is_welcome(const Member& member, Instant now) const {
  if (view_.find(member.name, member.incarnation)) return true;
  const bool is_removed = retired_.contains(member.name) && !view_.find(member.name);
  return !is_removed && !has_departed(member) && !damper_.holds_out(member.name, now);
}

Beat Membership::own_beat() const {
  return {.sender = self_, .view = view_.id, .asks = {}, .answers = {}, .peers = 0, .roster_digest = roster_digest_};
}

}  // namespace prorata
