#include "sink/runtime/assignment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/random.hpp"
#include "base/text.hpp"
#include "compute/placement/replan.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/survey.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

using BidPoll = Poll<Propose, Bid>;

// An agreement takes some tens of rounds, so on slow links the grace grows with the time of the first answer.
constexpr int round_trips_of_grace = 20;

// Sends Close on destruction, so that the agents drop the water-filling however it ends.
class ProposalGuard {
 public:
  ProposalGuard(Session& session, Stamp request) : session_(session), request_(request) {}
  ProposalGuard(const ProposalGuard&) = delete;
  ProposalGuard& operator=(const ProposalGuard&) = delete;
  ~ProposalGuard() {
    for (NodeId node = 0; node < session_.size(); ++node) session_.send(node, Close{request_});
  }

 private:
  Session& session_;
  Stamp request_;
};

std::vector<Bid> bids_in(const BidPoll& poll) {
  std::vector<Bid> bids;
  for (const std::optional<Bid>& bid : poll.answers()) {
    if (bid) bids.push_back(*bid);
  }
  return bids;
}

// The claims, if the bids are those of all members of one view, and have settled or are not worth waiting for.
std::optional<std::vector<Claim>> agreed_claims(const BidPoll& poll) {
  const std::vector<Bid> bids = bids_in(poll);
  std::vector<Claim> claims;
  std::vector<Estimate> estimates;
  std::vector<double> standing_shares;
  for (const Bid& bid : bids) {
    if (bid.view != bids.front().view || bid.members != bids.size()) return std::nullopt;
    if (bid.claim) claims.push_back(*bid.claim);
    estimates.push_back({.rate = bid.rate, .backlog = bid.backlog, .finish = bid.finish.value_or(0)});
    standing_shares.push_back(bid.standing_weight);
  }
  const bool is_one_pass = std::ranges::all_of(bids, [&](const Bid& bid) { return bid.pass == bids.front().pass; });
  if (is_one_pass && claims.size() == bids.size()) return claims;
  if (poll.question().is_lasting) return std::nullopt;  // a stored layout is worth the wait
  const double demand = poll.question().demand;
  if (is_one_pass) {
    if (auto standing = standing_claims(estimates, standing_shares, demand)) return standing;
    if (auto early = early_claims(estimates, demand)) return early;
  }
  // Settling this pass and getting as close in the next would take about three times the time spent so far.
  return best_claims_so_far(estimates, standing_shares, demand, 3 * to_seconds(poll.age()));
}

bool is_decided(const Session& session, const BidPoll& poll) {
  const std::vector<Bid> bids = bids_in(poll);
  const bool rest_are_lost = poll.has_heard_all(timing::slow_link_grace_max);
  // A minority that agrees may be a lone agent that has just started, and answered first.
  if (agreed_claims(poll)) return rest_are_lost || 2 * bids.size() > session.size();
  const auto counts_on_the_lost = [&](const Bid& bid) { return bid.members > bids.size(); };
  return rest_are_lost && std::ranges::any_of(bids, counts_on_the_lost);
}

// Extra time to wait for agreement. While agents have backlogs, the standing shares would be wrong and waiting costs
// little. There is none if a member is silent.
Duration grace_for_queues(const BidPoll& poll) {
  const std::vector<Bid> bids = bids_in(poll);
  if (std::ranges::any_of(bids, [&](const Bid& bid) { return bid.members > bids.size(); })) return {};
  return from_seconds(
      std::min(std::ranges::max(bids, {}, &Bid::backlog).backlog, to_seconds(timing::slow_link_grace_max)));
}

// The offers for one of a matrix's `parts`, each of which needs `reserved` bytes on every holder besides its blocks.
std::vector<Offer> offers_for(const Assignment& assignment, std::size_t reserved, std::size_t parts) {
  std::vector<Offer> offers = assignment.offers;
  for (Offer& offer : offers) offer.room = minus_or_zero(offer.room / parts, reserved);
  return offers;
}

std::variant<Layout, Shortfall> plan_within(const Session& session, Assignment& assignment, LayoutRequest& request,
                                            std::size_t reserved, std::size_t parts) {
  request.tolerate = std::max(request.tolerate, session.settings().tolerate);
  request.k_max = session.settings().k_max;
  request.granularity = assignment.granularity;
  assignment.drop_full_agents(reserved * parts, request.tolerate + 1);
  return plan_layout(request, offers_for(assignment, reserved, parts));
}

// The highest `tolerate` below the request's with which the matrix would fit.
std::optional<std::size_t> tolerate_that_fits(const Assignment& assignment, LayoutRequest request, std::size_t reserved,
                                              std::size_t parts) {
  while (!request.has_more && request.tolerate > 0) {
    --request.tolerate;
    if (std::holds_alternative<Layout>(plan_layout(request, offers_for(assignment, reserved, parts))))
      return request.tolerate;
  }
  return std::nullopt;
}

Assignment assignment_from(const Session& session, const BidPoll& poll, const Proposal& proposal) {
  Assignment assignment;
  assignment.not_storing = session.survey.not_storing;
  const std::optional<std::vector<Claim>> claims = agreed_claims(poll);
  const bool is_agreed = claims && claims_cover(*claims, proposal.message.demand);
  if (!is_agreed) {
    assignment.warnings.push_back(
        fmt::format("{}, so the standing shares of the {} that answered were used",
                    claims ? "the claims did not add up to the demand" : "the agents did not agree in time",
                    format_count(poll.count(), "agent")));
  }

  std::size_t bidder = 0;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Bid>& bid = poll.answers()[node];
    if (!bid) {
      assignment.silent.push_back(node);
      continue;
    }
    const double claim = claims && is_agreed ? (*claims)[bidder++].work : bid->standing_weight;
    if (proposal.excluded.contains(node)) continue;
    assignment.nodes.push_back(node);
    assignment.offers.push_back({.claim = claim, .room = bid->room});
  }
  assignment.normalise();
  return assignment;
}

Task<Assignment> by_agreement(Session& session, const Proposal& proposal) {
  BidPoll poll(session, proposal.message);
  poll.tailor = [&](NodeId node, Propose& message) {
    message.traffic = session.links[node].speed > 0 ? proposal.message.traffic : std::nullopt;
    if (message.traffic) message.traffic->link = session.links[node].speed;
  };
  const ProposalGuard guard(session, poll.request());
  co_await poll.hear_all(0s);
  poll.require_an_answer();
  const Duration for_slow_links = std::min(round_trips_of_grace * poll.age(), timing::slow_link_grace_max);
  const Instant least = session.now() + std::max(proposal.grace, for_slow_links);
  const auto deadline = [&] { return least + grace_for_queues(poll); };
  while (!is_decided(session, poll) && session.now() < deadline()) co_await poll.next(deadline());
  note_survey(session, proposal, poll.answers(), &Bid::standing_weight);
  co_return assignment_from(session, poll, proposal);
}

// An agreement sends some hundred messages for each agent, where a small job sends a few. A layout that will be stored
// is worth that sooner. A small cluster agrees in milliseconds, so there only a stream of jobs does without.
bool needs_no_agreement(const Session& session, const Proposal& proposal) {
  constexpr double holders_paid_min = 32;
  const double paid = proposal.granularity.holders_paid;
  if (proposal.message.is_lasting) return paid < holders_paid_min;
  const bool is_costly = session.size() > Membership::small_cluster_max || session.now() < session.survey.expires;
  return is_costly && paid < holders_paid_min * real(session.size()) / 2;
}

}  // namespace

std::vector<double> Assignment::claims() const {
  std::vector<double> all(offers.size());
  std::ranges::transform(offers, all.begin(), &Offer::claim);
  return all;
}

std::optional<HolderId> Assignment::holder_at(std::optional<NodeId> node) const {
  return node ? nodes.find(*node) : std::nullopt;
}

void Assignment::normalise() {
  double total = 0;
  for (const Offer& offer : offers) total += offer.claim;
  for (Offer& offer : offers) offer.claim = total > 0 ? offer.claim / total : 1 / real(offers.size());
}

void Assignment::drop_full_agents(std::size_t least, std::size_t needed) {
  std::vector<std::size_t> kept;
  for (HolderId holder = 0; holder < nodes.size(); ++holder) {
    if (offers[holder].room > least) kept.push_back(holder);
  }
  if (kept.size() >= needed) *this = among(kept);
}

void Assignment::keep_storing_agents(const Session& session) {
  if (not_storing.empty()) return;
  std::vector<std::size_t> kept;
  for (HolderId holder = 0; holder < nodes.size(); ++holder) {
    if (!not_storing.contains(nodes[holder])) kept.push_back(holder);
  }
  *this = among(kept);
  if (!kept.empty()) return;
  std::string reasons;
  for (const NodeId node : not_storing) reasons += session.describe(node, "it has 'store: false', or was drained");
  for (const NodeId node : silent) reasons += session.describe(node, session.trouble_of(node));
  throw ClusterError("no agent takes stored blocks; start one that does, or restart one that was drained:" + reasons);
}

Assignment Assignment::among(std::span<const std::size_t> holders) const {
  Assignment part{.nodes = {},
                  .offers = {},
                  .warnings = warnings,
                  .silent = silent,
                  .granularity = granularity,
                  .not_storing = not_storing};
  for (const std::size_t member : holders) {
    part.nodes.push_back(nodes[HolderId(member)]);
    part.offers.push_back(offers[HolderId(member)]);
  }
  part.normalise();
  return part;
}

void Assignment::keep_few(std::size_t tolerate, std::size_t room, const ByNode<double>& preferences,
                          std::uint64_t seed) {
  constexpr double about_the_same = 1.25;
  std::size_t wanted = granularity.holders(nodes.size(), tolerate);
  if (wanted == nodes.size()) return;
  Random random(seed);
  std::vector<std::pair<double, std::size_t>> ranked;
  for (HolderId holder = 0; holder < nodes.size(); ++holder) {
    const bool is_incumbent = preferences[nodes[holder]] == infinity;
    if (is_incumbent && offers[holder].room < room) return;  // others must be able to take over its blocks
    if (offers[holder].room >= room)
      ranked.emplace_back(is_incumbent
                              ? infinity
                              : offers[holder].claim * preferences[nodes[holder]] * random.uniform(1, about_the_same),
                          holder);
  }
  wanted = std::max(wanted, static_cast<std::size_t>(std::ranges::count(std::views::keys(ranked), infinity)));
  if (ranked.size() < wanted) return;
  std::ranges::sort(ranked, std::greater<>());
  std::vector<std::size_t> kept;
  for (const auto& [rank, holder] : std::span(ranked).first(wanted)) kept.push_back(holder);
  std::ranges::sort(kept);
  *this = among(kept);
}

void Assignment::warn_of_silent_nodes(const Session& session) {
  if (silent.empty()) return;
  std::vector<std::string> names;
  names.reserve(silent.size());
  for (const NodeId node : silent) names.push_back(quote(session.settings().nodes[node].name));
  warnings.push_back(fmt::format(
      "left out {}, which did not answer; the agents move blocks to a node that returns, or run 'prorata rebalance'",
      join(names)));
}

void Assignment::warn_if_fragile(std::size_t parity, std::size_t tolerate) {
  const std::string fragile =
      fmt::format("with {}, this survives the loss of {}, not of {}",
                  parity + 1 == nodes.size() ? "only " + format_count(nodes.size(), "agent") : "so little memory",
                  parity, tolerate);
  if (parity < tolerate && std::ranges::count(warnings, fragile) == 0) warnings.push_back(fragile);
}

Task<Assignment> agree_on_shares(Session& session, const Proposal& proposal) {
  session.activity = {.phase = "agreeing"};
  const TimeLedger::Scope stage(session.times, TimedStage::agreeing);
  const Task<Assignment> task =
      needs_no_agreement(session, proposal) ? by_standing_shares(session, proposal) : by_agreement(session, proposal);
  Assignment assignment = co_await task;
  assignment.granularity = proposal.granularity;
  co_return assignment;
}

void fail_for_memory(const Session& session, const Assignment& assignment, const LayoutRequest& request,
                     Shortfall shortfall, std::size_t reserved, std::size_t parts) {
  std::string rooms;
  std::size_t missing = shortfall.bytes;
  for (HolderId holder = 0; holder < assignment.offers.size(); ++holder) {
    const std::size_t room = assignment.offers[holder].room;
    missing += minus_or_zero(reserved, room / parts);
    rooms += session.describe(assignment.nodes[holder], format_bytes(room) + " free");
  }
  for (const NodeId node : assignment.silent)
    rooms += session.describe(node, "left out, since " + session.trouble_of(node));
  throw ClusterError(fmt::format(
      "the agents' memory is {} short for {} with 'tolerate: {}'; raise the nodes' "
      "'memory', add nodes, remove stored matrices or lower 'tolerate'{}:{}",
      format_bytes(missing * parts),
      (request.has_more ? "the first " : "a matrix of ") + format_bytes(request.data_bytes()), request.tolerate,
      shortfall.tolerate ? fmt::format(" to {}, with which it fits", *shortfall.tolerate) : "", rooms));
}

Layout lay_out(const Session& session, Assignment& assignment, LayoutRequest request, std::size_t reserved,
               std::size_t parts) {
  std::variant<Layout, Shortfall> plan = plan_within(session, assignment, request, reserved, parts);
  if (auto* shortfall = std::get_if<Shortfall>(&plan)) {
    shortfall->tolerate = tolerate_that_fits(assignment, request, reserved, parts);
    fail_for_memory(session, assignment, request, *shortfall, reserved, parts);
  }
  auto& layout = std::get<Layout>(plan);
  assignment.warn_if_fragile(layout.code.r, request.tolerate);
  return std::move(layout);
}

std::size_t rows_for_a_wave(const Session& session, const Assignment& assignment, LayoutRequest request,
                            std::size_t reserved) {
  constexpr double imbalance_max = 1.2;
  constexpr std::size_t further_halvings = 2;
  const std::size_t all = request.rows;
  for (std::size_t fitted = 0; request.rows > 1; request.rows = divide_up(request.rows, 2)) {
    Assignment tried = assignment;
    const std::variant<Layout, Shortfall> plan = plan_within(session, tried, request, reserved, 1);
    const auto* layout = std::get_if<Layout>(&plan);
    if (layout == nullptr) continue;
    if (request.rows == all || imbalance_of(*layout, tried.claims()) <= imbalance_max || fitted++ == further_halvings)
      break;
  }
  return request.rows;
}

std::size_t common_room(const Session& session, const Assignment& assignment) {
  std::vector<Offer> offers = assignment.offers;
  std::ranges::sort(offers, std::greater<>(), &Offer::room);
  double claims = 0;
  for (std::size_t count = 1; count < offers.size(); ++count) {
    claims += offers[count - 1].claim;
    // A nearly full agent is left out, whatever its claim.
    const bool is_next_of_use = claims < 0.9 && offers[count].room > offers.front().room / 64;
    if (count > session.settings().tolerate && !is_next_of_use) return offers[count - 1].room;
  }
  return offers.back().room;
}

}  // namespace prorata
