#pragma once

#include <functional>
#include <optional>

#include "sink/catalog/commit_coordinator.hpp"
#include "sink/catalog/stored.hpp"

namespace prorata {

// The last step of writing a segment, in which a put, an append and a merge differ. It completes the entry, publishes
// it and returns how many agents it can lose. It returns nullopt if nothing was stored and another upload may succeed.
using Commit = std::function<Task<std::optional<int>>(CommitCoordinator& filled, Entry& entry)>;

// Uploads and commits a segment whose rows are all in memory, as the agents are to hold them, and canonical if they
// are sparse. `entry` lacks its parts.
Task<NewSegment> upload_whole(Session& session, Entry entry, MatrixView rows, const Commit& commit);

// The entry for another segment of the same version, without its place, rows and parts.
Entry like(const Entry& segment);
NewSegment committed(const Entry& entry, int can_lose, const CommitCoordinator& coordinator, const Assignment& holders);
std::size_t data_bytes_of(const Entry& segment);  // without parity and padding
LayoutRequest layout_request(const Entry& entry, std::size_t rows, std::size_t columns);
// Throws InputError if the manifest would be too large.
void require_few_special_entries(const Entry& entry, const MatrixMetadata& metadata);
[[noreturn]] void fail_upload(const Entry& entry, const std::string& losses);

}  // namespace prorata
