#include "agent/consensus_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.hpp"
#include "base/text.hpp"
#include "consensus/timing.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

// An agreement costs every agent a few milliseconds, so a smaller drift of the rate waits longer for a new one.
// In a large cluster some rate is always drifting, so there the pause grows with the members.
bool is_worth_agreeing_again(double drift, Duration since_settled, bool is_resting, std::size_t members) {
  const auto further = static_cast<int>(minus_or_zero(members, Membership::small_cluster_max));
  if (since_settled < timing::standing_pause_min + (further * timing::standing_pause_per_member)) return false;
  return drift > 0.2 || (drift > 0.05 && since_settled > timing::standing_pause_if_slight) ||
         (drift > 0.01 && is_resting);
}

}  // namespace

ConsensusRunner::Neighbourhood::Neighbourhood(const View& whole, std::size_t own)
    : view(whole.id), members(whole.members.size()), own_index(own) {
  const Digraph senders = reversed(whole.links);
  for (const std::size_t from : senders[own]) in_links.push_back(whole.members[from]);
  for (const std::size_t to : whole.links[own]) out_links.push_back(whole.members[to].contact());
  position = {.in_degree = in_links.size(), .out_degree = out_links.size(), .diameter = diameter(whole.links)};
}

ConsensusRunner::ConsensusRunner(const View& view, std::size_t own_index, double rate, Instant now)
    : neighbourhood_(view, own_index), standing_(standing_instance(rate)), standing_settled_at_(now) {}

void ConsensusRunner::follow(const View& view, std::size_t own_index, Instant now) {
  if (view.id == neighbourhood_.view) return;
  neighbourhood_ = Neighbourhood(view, own_index);
  standing_ = standing_instance(standing().stake().rate);
  standing_settled_at_ = now;
  logged_share_.reset();
  proposals_.clear();
}

void ConsensusRunner::receive(const Sender& sender, const Gossip& gossip, Instant now) {
  const std::vector<Member>& in_links = neighbourhood_.in_links;
  const auto is_sender = [&](const Member& member) {
    return member.incarnation == sender.id && member.name == sender.name;
  };
  const auto link = static_cast<std::size_t>(std::ranges::find_if(in_links, is_sender) - in_links.begin());
  if (gossip.view != neighbourhood_.view || link == in_links.size()) return;
  if (!gossip.job) {
    require(standing_.filling.receive(link, gossip.pass, gossip.push), "a push that follows from the last");
  } else if (Proposal* proposal = find_or_add(*gossip.job, now)) {
    if (proposal->instance) {
      proposal->instance->filling.receive(link, gossip.pass, gossip.push);
    } else {
      proposal->early[link] = gossip;
    }
  }
}

void ConsensusRunner::propose(const Propose& proposal, Stake stake, Instant now) {
  Proposal* state = find_or_add(proposal.request, now);
  if (state == nullptr) return;
  state->expires = now + timing::proposal_lifetime;
  state->owes_bid = true;
  if (state->instance) return;
  // The demand enters at one member, which all members derive from the request's stamp.
  const std::size_t entry = Random(proposal.request.time ^ proposal.request.sink).below(neighbourhood_.members);
  stake.demand = entry == neighbourhood_.own_index ? proposal.demand : 0;
  WaterFilling filling(neighbourhood_.position, stake, job_tolerance);
  for (const auto& [link, gossip] : state->early) filling.receive(link, gossip.pass, gossip.push);
  state->instance = Instance{.filling = std::move(filling)};
}

void ConsensusRunner::reopen_standing(std::uint64_t pass) {
  if (standing().pass() == pass && standing().claim()) standing_.filling.open_next_pass();
}

void ConsensusRunner::step(const Condition& condition, Instant now, Outbox& outbox) {
  step_standing(condition, now, outbox);
  std::erase_if(proposals_, [&](const auto& entry) { return now >= entry.second.expires; });
  for (auto& [job, proposal] : proposals_) {
    if (!proposal.instance) continue;
    const WaterFilling& filling = proposal.instance->filling;
    const bool has_just_settled = advance(job, *proposal.instance, now, outbox) && filling.claim();
    if (!std::exchange(proposal.owes_bid, false) && !has_just_settled) continue;
    outbox.send(job.sink, Bid{.request = job,
                              .view = neighbourhood_.view,
                              .members = neighbourhood_.members,
                              .room = condition.room,
                              .standing_weight = weight_,
                              .backlog = filling.stake().backlog,
                              .pass = filling.pass(),
                              .claim = filling.claim(),
                              .rate = filling.stake().rate,
                              .finish = filling.estimate(),
                              .storing = condition.storing});
  }
}

Instant ConsensusRunner::wake_at() const {
  Instant wake = standing_.repeats.next();
  for (const auto& [job, proposal] : proposals_) {
    if (proposal.instance) wake = std::min(wake, proposal.instance->repeats.next());
  }
  return wake;
}

ConsensusRunner::Instance ConsensusRunner::standing_instance(double rate) const {
  const Stake stake{.rate = rate, .backlog = 0, .demand = neighbourhood_.own_index == 0 ? 1.0 : 0.0};
  return {.filling = WaterFilling(neighbourhood_.position, stake, standing_tolerance)};
}

ConsensusRunner::Proposal* ConsensusRunner::find_or_add(Stamp job, Instant now) {
  if (proposals_.size() >= proposals_max && !proposals_.contains(job)) return nullptr;
  return &proposals_.try_emplace(job, Proposal{.instance = {}, .early = {}, .expires = now + timing::proposal_lifetime})
              .first->second;
}

Gossip ConsensusRunner::gossip_of(std::optional<Stamp> job, const Instance& instance) const {
  return {.view = neighbourhood_.view, .job = job, .pass = instance.filling.pass(), .push = instance.filling.push()};
}

// Advances the instance, and sends its push if that is due. Returns whether the push has changed.
bool ConsensusRunner::advance(std::optional<Stamp> job, Instance& instance, Instant now, Outbox& outbox) {
  bool has_news = false;
  while (instance.filling.advance()) {
    has_news = true;
    if (const std::optional<double> ratio = instance.filling.estimate())
      traces_.note(gossip_of(job, instance), *ratio, now);
  }
  if (!instance.repeats.is_due(has_news, now)) return false;
  for (const Contact& neighbour : neighbourhood_.out_links) outbox.send(neighbour, gossip_of(job, instance));
  return has_news;
}

void ConsensusRunner::step_standing(const Condition& condition, Instant now, Outbox& outbox) {
  WaterFilling& filling = standing_.filling;
  Stake stake = filling.stake();
  const double drift = std::abs(std::log(condition.rate / stake.rate));
  stake.rate = condition.rate;
  filling.revise(stake);
  if (filling.claim() &&
      is_worth_agreeing_again(drift, now - standing_settled_at_, condition.is_resting, neighbourhood_.members)) {
    filling.open_next_pass();
  }
  const bool has_news = advance(std::nullopt, standing_, now, outbox);
  const std::optional<Claim> claim = filling.claim();
  if (!has_news || !claim) return;

  standing_.repeats.stop();  // from now on heartbeats carry the settled push
  standing_settled_at_ = now;
  share_ = std::min(claim->work, 1.0);  // clamped, in case a neighbour has flooded a wrong result
  weight_ = share_ * real(neighbourhood_.members);
  if (logged_share_ && std::abs(std::log(share_ / *logged_share_)) < 0.2) return;
  logged_share_ = share_;
  outbox.note(Level::info, fmt::format("share {:.4f} among {} at {:.3g} GFLOP/s, agreed in {}", share_,
                                       format_count(neighbourhood_.members, "agent"), filling.stake().rate / 1e9,
                                       format_count(filling.push().round, "round")));
}

}  // namespace prorata
