#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

// A sink's dealings with the names of stored matrices.
namespace prorata {

struct LookupResult {
  Entry entry;
  MatrixInfo info;
  std::map<NodeId, std::vector<std::vector<bool>>> stripes;  // by node and part: where it holds a block
};

enum class Lookup : std::uint8_t {
  quick,     // is content with a majority that names one usable version
  thorough,  // gives every node a second
};

MatrixInfo info_of(const Entry& entry, int can_lose);

Task<std::vector<MatrixInfo>> list(Session& session);

// For monitors: what the agents say by the deadline. It never fails.
Task<std::vector<MatrixInfo>> list_until(Session& session, Instant deadline);

// The newest entry for `name`, which may be a tombstone. Afterwards the session's stamps are later than its version.
Task<std::optional<LookupResult>> look_up(Session& session, std::string name, Lookup lookup = Lookup::quick);

// Likewise, but throws NotFound unless a matrix has that name.
Task<LookupResult> find_matrix(Session& session, std::string name, Lookup lookup = Lookup::quick);

// Has every holder promise to keep the entry's uploads, and says whether all did.
Task<bool> prepare(Session& session, const Entry& entry);

// Tells every agent of an entry that is prepared, or has no parts; those who miss it hear of it from the others.
// Returns how many agents it can lose, or nothing if the holders had stopped waiting for it.
Task<std::optional<int>> publish(Session& session, const Entry& entry);

Task<void> remove(Session& session, std::string name);

// Each holder of any of its parts, once.
std::set<std::string> holders_of(const Entry& entry);

// How many holders it can lose while it is whole.
std::size_t parity_of(const Entry& entry);

}  // namespace prorata
