#pragma once

#include <span>
#include <string>

#include "sink/catalog/stored.hpp"

// Each segment costs a product a job of its own, so small ones are merged: read, and written again as one.
namespace prorata {

// Segments are merged if they are no larger than `bytes_max` together. Unless they are also within `free_bytes`, the
// first must be at most half of them, so that a row is rewritten only a logarithmic number of times.
struct MergePolicy {
  std::size_t free_bytes = 0;
  std::size_t bytes_max = 0;
};

constexpr MergePolicy merging_at_rest(std::size_t chunk_bytes) { return {8 * chunk_bytes, 32 * chunk_bytes}; }
constexpr MergePolicy merging_in_appends(std::size_t chunk_bytes) { return {chunk_bytes / 32, chunk_bytes}; }

// The first run of segments that is worth merging, or an empty span.
std::span<const Entry> plan_merge(std::span<const Entry> segments, MergePolicy policy);
std::size_t data_bytes_of(std::span<const Entry> segments);

// Merges one run, and returns whether there was one. Throws ClusterError if it cannot be, and changes nothing then.
Task<bool> merge_once(Session& session, Stored& stored, MergePolicy policy);
// Merges all that is worth it at rest, unless the matrix lacks blocks, and returns what the matrix is like then.
Task<MatrixInfo> merge_segments(Session& session, std::string name);

}  // namespace prorata
