#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "prorata/reports.hpp"
#include "sink/catalog/commit_coordinator.hpp"

// Repair and rebalancing are one operation: a new layout of the same content, whose blocks the agents fetch from each
// other. A client leads it, or else an agent's Maintenance.
namespace prorata {

enum class Motive : std::uint8_t {
  asked,        // any gain will do
  maintenance,  // only more parity, a newcomer or a plain drift of the shares is worth the traffic
};

Task<Rebalanced> rebalance(Session& session, std::string name, std::size_t tolerate, Motive motive = Motive::asked);

// Free memory that every holder of one part of a matrix is to have.
struct Headroom {
  std::size_t part = 0;
  std::size_t per_block = 0;  // bytes, for each block of that part that it holds
  std::size_t fixed = 0;
};

// Moves blocks from the holders that lack the headroom to agents that have it, and keeps the parity. The layout then
// departs from the shares, so the agents rebalance it when memory allows. Throws ClusterError if there is no room.
Task<Rebalanced> make_room(Session& session, std::string name, std::size_t tolerate, Headroom headroom);

// When a holder leaves and `agents` remain, a segment may lose parity for lack of agents, but not for lack of memory.
std::size_t parity_to_keep(const Entry& entry, std::size_t agents);

// Whether shares have moved further from those that a layout was made from than noise would take them.
bool has_drifted(std::span<const double> then, std::span<const double> now);

// A part's next layout. plan_move() drops full agents from `assignment`, and divides each room among `parts` parts.
struct Move {
  Manifest manifest;
  std::size_t blocks_moved = 0;
  std::size_t bytes_moved = 0;
};
Move plan_move(const Session& session, const SourcePart& source, const MatrixMetadata& metadata, Assignment& assignment,
               std::size_t tolerate, std::size_t parts, std::optional<Headroom> headroom = {});

}  // namespace prorata
