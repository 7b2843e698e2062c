#include "sink/upkeep/drain_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/catalog/segment_sources.hpp"

namespace prorata {
namespace {

struct SegmentToMove {
  const Entry& entry;
  std::size_t tolerate = 0;
  SegmentSources sources;
};

std::size_t bytes_held(const SourcePart& source, const std::string& node) {
  const std::optional<HolderId> holder = source.holders.find(node);
  return holder ? source.formats().bytes_of(source.surviving.layout.blocks_of(*holder)) : 0;
}

// A segment that is being replaced at this moment is left out of the plan. The drain then moves its successor.
Task<std::optional<SegmentSources>> sources_if_current(Session& session, const FoundSegment& segment) {
  std::exception_ptr error;
  try {
    co_return co_await load_sources(session, segment);
  } catch (const ClusterError&) {
    error = std::current_exception();
  }
  const std::optional<LookupResult> found = co_await look_up(session, segment.entry.name, Lookup::thorough);
  if (found && !found->outdates(segment)) std::rethrow_exception(error);
  co_return std::nullopt;
}

// Returns whether the segment fits, and if so changes the agents' rooms to what they will be afterwards.
bool move_on_paper(const Session& session, const SegmentToMove& segment, Assignment& agents) {
  Assignment holders = agents;
  const std::size_t parts = segment.sources.parts.size();
  for (std::size_t part = 0; part < parts; ++part) {
    const SourcePart& source = segment.sources.parts[part];
    Manifest planned;
    try {
      planned = plan_move(session, source, segment.sources.metadata[part], holders, segment.tolerate, parts).manifest;
    } catch (const ClusterError&) {
      return false;
    }
    if (planned.layout.code.r < parity_to_keep(segment.entry, agents.nodes.size())) return false;
    const BlockFormats formats = formats_of(planned.layout, planned.metadata);
    for (HolderId agent = 0; agent < agents.nodes.size(); ++agent) {
      const std::size_t before = bytes_held(source, session.settings().nodes[agents.nodes[agent]].name);
      const std::optional<HolderId> holder = holders.holder_at(agents.nodes[agent]);
      const std::size_t after = holder ? formats.bytes_of(planned.layout.blocks_of(*holder)) : 0;
      agents.offers[agent].room = minus_or_zero(agents.offers[agent].room + before, after);
    }
  }
  return true;
}

bool fit_with(const Session& session, const std::vector<SegmentToMove>& segments, Assignment agents,
              std::size_t more_room) {
  for (Offer& offer : agents.offers) offer.room += more_room;
  return std::ranges::all_of(segments,
                             [&](const SegmentToMove& segment) { return move_on_paper(session, segment, agents); });
}

// The further room that each agent needs, a little on the safe side.
std::size_t room_missing(const Session& session, const std::vector<SegmentToMove>& segments, const Assignment& agents) {
  constexpr std::size_t steps = 32;
  std::size_t enough = kibibyte;
  while (enough < SIZE_MAX / 8 && !fit_with(session, segments, agents, enough)) enough *= 2;
  for (std::size_t step = enough / 4; step >= enough / steps; step /= 2) {
    if (fit_with(session, segments, agents, enough - step)) enough -= step;
  }
  return enough + (enough / steps);
}

Assignment other_storing_agents(NodeId leaving, const Statuses& statuses) {
  Assignment agents;
  for (NodeId node = 0; node < statuses.size(); ++node) {
    const std::optional<Status>& status = statuses[node];
    if (node == leaving || !status || status->storing != Storing::yes) continue;
    agents.nodes.push_back(node);
    agents.offers.push_back({.claim = status->capacity, .room = status->room});
  }
  agents.normalise();
  return agents;
}

}  // namespace

std::size_t tolerance_in_drain(const Session& session, const LookupResult& matrix) {
  std::size_t tolerate = session.settings().tolerate;
  for (const FoundSegment& segment : matrix.segments)
    tolerate = std::max({tolerate, segment.entry.tolerate, parity_of(segment.entry)});
  return tolerate;
}

Task<void> require_room_for_drain(Session& session, NodeId node, const Statuses& statuses,
                                  const std::vector<LookupResult>& matrices) {
  const std::string& name = session.settings().nodes[node].name;
  std::vector<SegmentToMove> segments;
  std::size_t held = 0;
  for (const LookupResult& matrix : matrices) {
    for (const FoundSegment& segment : matrix.segments) {
      if (!holders_of(segment.entry).contains(name)) continue;
      std::optional<SegmentSources> sources = co_await sources_if_current(session, segment);
      if (!sources) continue;
      for (const SourcePart& part : sources->parts) held += bytes_held(part, name);
      segments.push_back({segment.entry, tolerance_in_drain(session, matrix), std::move(*sources)});
    }
  }
  if (segments.empty()) co_return;
  const Assignment agents = other_storing_agents(node, statuses);
  const std::string refusal = fmt::format("{} cannot be drained, and nothing has changed: it holds {} of blocks, and",
                                          quote(name), format_bytes(held));
  if (agents.nodes.empty())
    throw ClusterError(refusal + " no other agent takes any; start or add a node that stores, or remove the matrices");
  if (fit_with(session, segments, agents, 0)) co_return;

  const std::size_t room = room_missing(session, segments, agents);
  const std::size_t memory = room + (room / 7);  // an eighth of it goes to the working_reserve()
  std::string rooms;
  for (HolderId agent = 0; agent < agents.nodes.size(); ++agent)
    rooms += session.describe(agents.nodes[agent], format_bytes(agents.offers[agent].room) + " free");
  throw ClusterError(
      fmt::format("{} the other agents' memory is {} short; raise 'memory' by {} on each of them, add nodes or remove "
                  "stored matrices:{}",
                  refusal, format_bytes(memory * agents.nodes.size()), format_bytes(memory), rooms));
}

}  // namespace prorata
