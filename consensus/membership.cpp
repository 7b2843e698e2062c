#include "consensus/membership.hpp"

#include <algorithm>
#include <utility>

#include "base/invariant.hpp"
#include "base/limits.hpp"

namespace prorata {
namespace {

// Between two questions of a roll call, and the least time that the absent get to answer one.
constexpr Duration ask_period = 125ms;

// A queue may deliver an answer long after its sender has died.
constexpr Duration answer_age_max = 3s;

}  // namespace

Membership::Membership(Member self, Roster roster, Instant now) : self_(std::move(self)), roster_(std::move(roster)) {
  adopt(make_view({.epoch = 1, .author = self_.incarnation}, roster_, {self_}), now);
  if (roster_.nodes.size() > 1) start_roll_call(now);
}

void Membership::receive(const Beat& beat, Instant now) {
  if (beat.sender.name == self_.name || !is_welcome(beat.sender, now)) return;
  highest_epoch_ = std::max(highest_epoch_, beat.view.epoch);
  if (const auto index = view_.find(beat.sender.name, beat.sender.incarnation)) {
    if (beat.view == view_.id && last_heard_.contains(*index)) last_heard_[*index] = now;
    if (beat.view < view_.id && std::ranges::count(view_.links[own_index_], *index) > 0) {
      output_.announce_to.insert(beat.sender.address);
    }
  }
  if (beat.asks) {
    Beat answer = own_beat();
    answer.answers = beat.asks;
    answer.peers = view_.members.size() - (view_.find(beat.sender.name) ? 1 : 0);
    output_.beats.push_back({.address = beat.sender.address, .beat = std::move(answer)});
  } else if (beat.answers) {
    note_answer(beat, now);
  } else if (beat.view > view_.id) {
    ask(beat.sender.address, now);  // shows the sender that its announcement was lost
  }
}

void Membership::receive(const View& view, Instant now) {
  if (view.id > view_.id && view.find(self_.name, self_.incarnation)) adopt(view, now);
}

Membership::Output Membership::step(Instant now) {
  const auto is_silent = [&](const auto& neighbour) { return now - neighbour.second >= silence_max; };
  if (std::ranges::any_of(last_heard_, is_silent)) start_roll_call(now);
  if (roll_call_) continue_roll_call(*roll_call_, now);
  if (now >= beat_at_) send_beats(now);
  return std::exchange(output_, {});
}

Instant Membership::wake_at() const {
  if (roll_call_) return std::min(beat_at_, roll_call_->ask_at);
  Instant wake = beat_at_;
  for (const auto& [neighbour, heard] : last_heard_) wake = std::min(wake, heard + silence_max);
  return wake;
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
  for (const std::size_t to : view_.links[own_index_]) output_.announce_to.insert(view_.members[to].address);
  last_heard_.clear();
  const Digraph senders = reversed(view_.links);
  for (const std::size_t from : senders[own_index_]) last_heard_[from] = now;

  std::vector<bool> present;
  std::size_t own_place = 0;
  for (const Member& node : roster_.nodes) {
    if (node.name == self_.name) own_place = present.size();
    present.push_back(view_.find(node.name).has_value());
  }
  absent_nearby_.clear();
  for (const std::size_t node : look_through_absent(roster_.overlay.links, present, own_place).absent) {
    absent_nearby_.push_back(roster_.nodes[node].address);
  }
}

void Membership::send_beats(Instant now) {
  beat_at_ = now + beat_period;
  for (const std::size_t to : view_.links[own_index_]) {
    output_.beats.push_back({.address = view_.members[to].address, .beat = own_beat()});
  }
  if (roll_call_) return;
  for (const std::string& address : absent_nearby_) ask(address, now);
}

void Membership::ask(const std::string& address, Instant now) {
  Beat question = own_beat();
  question.asks = now;
  output_.beats.push_back({.address = address, .beat = std::move(question)});
}

void Membership::note_answer(const Beat& beat, Instant now) {
  if (beat.answers > now || beat.answers < now - answer_age_max) return;
  if (!view_.find(beat.sender.name, beat.sender.incarnation)) start_roll_call(now);
  if (!roll_call_ || roll_call_->answers.size() >= limits::nodes) return;
  Beat& kept = roll_call_->answers[beat.sender.name];
  if (beat.answers >= kept.answers) kept = beat;
}

void Membership::start_roll_call(Instant now) {
  if (!roll_call_) roll_call_ = RollCall{.started = now, .ask_at = now, .answers = {}};
}

void Membership::continue_roll_call(RollCall& call, Instant now) {
  std::map<ViewId, std::size_t> answers_from;
  for (const auto& [name, answer] : call.answers) ++answers_from[answer.view];

  std::vector<Member> present{self_};
  bool overtaken = false;
  for (const auto& [name, answer] : call.answers) {
    const bool ours = answer.view <= view_.id && view_.find(name, answer.sender.incarnation);
    // Another view joins whole or not at all. Otherwise two nodes that cannot reach each other would take
    // the rest from one another for ever.
    if (!ours && answers_from[answer.view] < answer.peers) continue;
    present.push_back(answer.sender);
    overtaken = overtaken || answer.view > view_.id;
  }

  const auto answered = [&](const Member& node) { return node.name == self_.name || call.answers.contains(node.name); };
  const bool all_taken = present.size() == call.answers.size() + 1;
  const bool complete = all_taken && std::ranges::all_of(view_.members, answered);
  const Duration waited = now - call.started;
  if (waited >= roll_call_max || (complete && (waited >= ask_period || std::ranges::all_of(roster_.nodes, answered)))) {
    conclude(std::move(present), overtaken, now);
    return;
  }
  if (now < call.ask_at) return;
  call.ask_at = now + ask_period;
  // A view that seems to be missing someone may just have changed between two answers.
  const auto must_ask = [&](const Member& node) { return node.name != self_.name && (!all_taken || !answered(node)); };
  for (const Member& member : view_.members) {
    if (must_ask(member)) ask(member.address, now);
  }
  for (const Member& node : roster_.nodes) {
    if (!view_.find(node.name) && must_ask(node)) ask(node.address, now);
  }
}

void Membership::conclude(std::vector<Member> present, bool must_announce, Instant now) {
  roll_call_.reset();
  for (auto& [neighbour, heard] : last_heard_) heard = now;
  if (!must_announce && std::ranges::is_permutation(present, view_.members)) return;
  adopt(make_view({.epoch = highest_epoch_ + 1, .author = self_.incarnation}, roster_, std::move(present)), now);
}

bool Membership::is_welcome(const Member& member, Instant now) const {
  return view_.find(member.name, member.incarnation) || !damper_.holds_out(member.name, now);
}

Beat Membership::own_beat() const { return {.sender = self_, .view = view_.id, .asks = {}, .answers = {}, .peers = 0}; }

}  // namespace prorata
