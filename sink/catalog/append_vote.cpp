#include "sink/catalog/append_vote.hpp"

#include <algorithm>

#include "sink/catalog/catalog.hpp"

namespace prorata {
namespace {

bool is_chosen(const Entry& append, const Replies& replies, bool if_silent) {
  const auto count = [&](const auto& nodes, bool must_remember) {
    return static_cast<std::size_t>(std::ranges::count_if(nodes, [&](const std::string& node) {
      const auto reply = replies.find(node);
      if (reply == replies.end()) return if_silent;
      return reply->second.has_prepared && (reply->second.remembers || !must_remember);
    }));
  };
  const std::set<std::string> holders = holders_of(append);
  const std::size_t holding = count(holders, false);
  // With a majority of the holders, one upload cannot be chosen for two places.
  const bool is_held = holding + parity_of(append) >= holders.size() && 2 * holding > holders.size();
  // An elector that has restarted without its disk may have voted for a rival before, so it counts only if all agree.
  const std::size_t electors = append.electors.size();
  return is_held && (2 * count(append.electors, true) > electors || count(append.electors, false) == electors);
}

}  // namespace

std::vector<std::string> voters_of(const Entry& segment, const SinkSettings& settings) {
  if (!segment.voters.empty()) return segment.voters;
  const std::set<std::string> holders = holders_of(segment);
  std::vector<std::string> voters(holders.begin(), holders.end());
  if (!voters.empty()) return voters;
  for (const Member& node : settings.nodes) voters.push_back(node.name);
  return voters;
}

std::vector<std::string> next_voters(std::vector<std::string> voters, const std::set<std::string>& leaving,
                                     const std::set<std::string>& holders, std::size_t tolerate) {
  const auto is_leaving = [&](const std::string& voter) { return leaving.contains(voter); };
  const auto is_voter = [&](const std::string& holder) { return std::ranges::count(voters, holder) > 0; };
  const auto leavers = static_cast<std::size_t>(std::ranges::count_if(voters, is_leaving));
  const auto present = static_cast<std::size_t>(std::ranges::count_if(holders, is_voter));
  const std::size_t absent = voters.size() - leavers - present;
  if (2 * leavers >= voters.size()) return {holders.begin(), holders.end()};

  // Before one goes, enough come for those present to be a majority. Later, enough come to outlast `tolerate` losses.
  const bool wants_more = leavers > 0 ? 2 * present < voters.size() : absent == 0 && voters.size() <= 2 * tolerate;
  const bool may_others_decide = 2 * absent > voters.size();  // beyond a partition
  const auto newcomer = std::ranges::find_if_not(holders, is_voter);
  if (wants_more && !may_others_decide && newcomer != holders.end()) {
    voters.push_back(*newcomer);
  } else if (leavers > 0) {
    voters.erase(std::ranges::find_if(voters, is_leaving));
  }
  return voters;
}

Replies replies_by_name(const Session& session, const ByNode<std::optional<CommitReply>>& answers) {
  Replies replies;
  for (NodeId node = 0; node < answers.size(); ++node) {
    if (const std::optional<CommitReply>& reply = answers[node]) replies[session.settings().nodes[node].name] = *reply;
  }
  return replies;
}

Fate fate_of(const Entry& append, const Replies& replies) {
  if (is_chosen(append, replies, false)) return Fate::chosen;
  // Only a holder can vote, so the silence of any other elector means no.
  Replies known = replies;
  const std::set<std::string> holders = holders_of(append);
  for (const std::string& elector : append.electors) {
    if (!holders.contains(elector)) known.try_emplace(elector);
  }
  return is_chosen(append, known, true) ? Fate::undecided : Fate::lost;
}

Fate settled_fate_of(const Entry& append, Replies replies) {
  if (!std::ranges::all_of(holders_of(append), [&](const std::string& holder) { return replies.contains(holder); }))
    std::erase_if(replies, [](const auto& named) { return !named.second.has_prepared && !named.second.remembers; });
  return fate_of(append, replies);
}

}  // namespace prorata
