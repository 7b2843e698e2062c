#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prorata/reports.hpp"
#include "sink/session.hpp"

// A sink's dealings with the names of stored matrices.
namespace prorata {

struct Sighting {
  Entry entry;
  MatrixInfo info;
};

MatrixInfo info_of(const Entry& entry, int can_lose);

Task<std::vector<MatrixInfo>> list(Session& session);

// The newest entry for `name`, which may be a tombstone. Afterwards the session's stamps are later than its version.
Task<std::optional<Sighting>> look_up(Session& session, std::string name);

// Gives `entry` a new version and tells every agent; those who miss it hear of it from the others. Returns how many
// agents it can lose, or nothing if no holder took it because their leases on its parts were running out.
Task<std::optional<int>> publish(Session& session, Entry& entry);

Task<Nothing> remove(Session& session, std::string name);

[[noreturn]] void throw_not_found(const std::string& name);

}  // namespace prorata
