#include "sink/runtime/survey.hpp"

#include <algorithm>

#include "sink/runtime/poll.hpp"

namespace prorata {
namespace {

using StatusPoll = Poll<Probe, Status>;

bool is_still_good(const Session& session, const Proposal& proposal) {
  const Survey& survey = session.survey;
  if (proposal.message.is_lasting || !proposal.excluded.empty() || session.now() >= survey.expires) return false;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Offer>& offer = survey.offers[node];
    if (offer && (session.is_lost(node) || offer->room < 2 * proposal.bytes)) return false;
  }
  return true;
}

// Whether all have answered whom the agents themselves count as members, as long as those are a majority.
bool has_heard_the_members(const Session& session, const StatusPoll& poll) {
  const auto is_content = [&](const std::optional<Status>& status) {
    return !status || status->members.size() == poll.count();
  };
  return 2 * poll.count() > session.size() && std::ranges::all_of(poll.answers(), is_content);
}

bool are_shares_agreed(const StatusPoll& poll) {
  const Status* first = nullptr;
  for (const std::optional<Status>& status : poll.answers()) {
    if (!status) continue;
    if (first == nullptr) first = &*status;
    if (!status->settled || status->view != first->view || status->pass != first->pass) return false;
  }
  return true;
}

}  // namespace

Task<Assignment> by_standing_shares(Session& session, const Proposal& proposal) {
  if (!is_still_good(session, proposal)) {
    StatusPoll poll(session, {});
    while (!poll.has_heard_all(proposal.grace) && !poll.is_hopeless() && !has_heard_the_members(session, poll)) {
      const Instant deadline = poll.first_answer().value_or(session.now()) + proposal.grace;
      co_await poll.next(deadline);
    }
    poll.require_an_answer();
    // While the agents agree anew, their shares may be from different views. The rates are what they will agree on.
    note_survey(session, proposal, poll.answers(), are_shares_agreed(poll) ? &Status::share : &Status::capacity);
  }
  Assignment assignment;
  assignment.not_storing = session.survey.not_storing;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Offer>& offer = session.survey.offers[node];
    if (!offer) assignment.silent.push_back(node);
    if (!offer || proposal.excluded.contains(node)) continue;
    assignment.nodes.push_back(node);
    assignment.offers.push_back(*offer);
  }
  assignment.normalise();
  co_return assignment;
}

}  // namespace prorata
