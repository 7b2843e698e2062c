#pragma once

#include "sink/runtime/assignment.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {

// Assigns a small job by the shares that the agents have agreed in advance. That takes one question to each agent, and
// none at all in a stream of one-shot jobs.
Task<Assignment> by_standing_shares(Session& session, const Proposal& proposal);

// Fills the session's Survey from each node's Bid or Status, whose member `claim` is its weight.
template <typename Answer>
void note_survey(Session& session, const Proposal& proposal, const ByNode<std::optional<Answer>>& answers,
                 double Answer::* claim) {
  Survey& survey = session.survey = {};
  // A stored matrix uses up memory.
  if (!proposal.message.is_lasting) survey.expires = session.now() + timing::survey_lifetime;
  for (NodeId node = 0; node < answers.size(); ++node) {
    const std::optional<Answer>& answer = answers[node];
    survey.offers.push_back(answer ? std::optional(Offer{(*answer).*claim, answer->room}) : std::nullopt);
    if (answer && answer->storing != Storing::yes) survey.not_storing.insert(node);
  }
}

}  // namespace prorata
