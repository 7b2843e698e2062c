#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sink/runtime/session.hpp"

// Of the appends that race for one place in a matrix, at most one may be committed. So the holders of the rows before
// that place vote: each prepares one append at a time. The sink and the holders judge the votes by the same rule, which
// docs/protocol.md justifies.
namespace prorata {

// Who decide on the append after this segment: its first holders, until next_voters() changes them. An empty matrix has
// no holders, so all nodes that store decide. A put records them, but state format 1 did not.
std::vector<std::string> voters_of(const Entry& segment, const SinkSettings& settings);

// The voters for a segment's next layout on `holders`. The nodes that are `leaving` store nothing, and so cannot vote.
// If they are half of the voters or more, no former majority can form, and the holders take over. Otherwise at most one
// voter comes or goes, so that a new majority overlaps with every former one.
std::vector<std::string> next_voters(std::vector<std::string> voters, const std::set<std::string>& leaving,
                                     const std::set<std::string>& holders, std::size_t tolerate);

using Replies = std::map<std::string, CommitReply>;  // by node
Replies replies_by_name(const Session& session, const ByNode<std::optional<CommitReply>>& answers);

enum class Fate : std::uint8_t {
  chosen,  // it may be committed
  lost,    // it is not chosen, whatever the nodes without a reply would say
  undecided,
};

Fate fate_of(const Entry& append, const Replies& replies);
// For holders that settle an append without its sink. It may have been committed by a holder that is silent now, with
// the vote of one that has forgotten it since.
Fate settled_fate_of(const Entry& append, Replies replies);

}  // namespace prorata
