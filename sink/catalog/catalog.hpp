#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

struct FoundSegment {
  Entry entry;
  int can_lose = 0;
  std::map<NodeId, std::vector<std::vector<bool>>> stripes{};  // by node and part: where it holds a block
};

struct LookupResult {
  std::vector<FoundSegment> segments;  // of the newest version, by their first rows; or a tombstone
  MatrixInfo info;

  [[nodiscard]] const Entry& front() const { return segments.front().entry; }
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] std::size_t index_at(std::size_t row) const;  // of the last segment that begins at or before it
  // Whether a segment from an earlier lookup has been replaced since, or was seen while its commit was spreading.
  [[nodiscard]] bool outdates(const FoundSegment& earlier) const;
};

enum class Lookup : std::uint8_t {
  quick,     // stops once a majority names the same usable version
  thorough,  // waits up to poll_patience for every node
};

MatrixInfo info_of(std::span<const Entry> segments, int can_lose);

// What the answers to a List say together, by name. Tombstones are included.
using Listings = ByNode<std::optional<Listing>>;
std::map<std::string, LookupResult> results_in(const Listings& listings);

Task<std::vector<MatrixInfo>> list(Session& session);

// For monitors: lists what the agents have reported by the deadline, and never fails.
Task<std::vector<MatrixInfo>> list_until(Session& session, Instant deadline);

// The newest entries for `name`, or its tombstone. Afterwards the session's stamps are later than its version.
Task<std::optional<LookupResult>> look_up(Session& session, std::string name, Lookup lookup = Lookup::quick);

// Like look_up(), but throws NotFound unless a matrix has that name.
Task<LookupResult> find_matrix(Session& session, std::string name, Lookup lookup = Lookup::quick);

// The commit's first phase: asks every holder to keep the entry's uploads, and returns whether all promised to.
Task<bool> prepare(Session& session, const Entry& entry);

// The second phase: tells every agent of an entry that is prepared, or has no parts; any that miss it learn by gossip.
// Returns how many agents the matrix can lose, or nullopt if the holders had stopped waiting for this sink.
Task<std::optional<int>> publish(Session& session, const Entry& entry);

Task<void> remove(Session& session, std::string name);

std::size_t bytes_of(const Entry& entry);  // on all agents together
std::set<std::string> holders_of(const Entry& entry);

// How many holders the matrix can lose while it is whole.
std::size_t parity_of(const Entry& entry);
std::size_t parity_of(std::span<const Entry> segments);

}  // namespace prorata
