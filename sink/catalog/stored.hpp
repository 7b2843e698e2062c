#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compute/coding/transposed.hpp"
#include "compute/placement/pace_tracker.hpp"
#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// The holders' paces in products of one width.
struct Paces {
  PaceHistory history{};
  std::size_t columns = 0;
};

// What a sink keeps about one part of a stored matrix, so that a product sends nothing but X.
struct PartCache {
  explicit PartCache(Manifest whole)
      : manifest(std::move(whole)), weights(manifest.metadata.checksum_seed, manifest.layout.rows) {}

  Manifest manifest;
  ChecksumWeights weights;
  Paces forward;
  Paces extended;  // forward too, in Arithmetic::extended
  Paces transposed;
  std::optional<TransposedCheck> transposed_check;
  std::set<HolderId> late;             // in a transposed product, and not heard from since
  std::optional<HolderId> distrusted;  // whose blocks have failed the check of a read
};

// The rows that a version of a stored matrix had when a sink opened or wrote it.
struct Stored {
  Stored(std::vector<Entry> entries, MatrixInfo known)
      : segments(std::move(entries)), rows(segments.back().range().end()), info(std::move(known)) {}

  [[nodiscard]] const Entry& front() const { return segments.front(); }  // for what all segments have in common
  [[nodiscard]] const Entry* segment_at(std::size_t row) const;          // null if none is known to have that row
  [[nodiscard]] Stored copy() const;                                     // with caches of its own
  // Adopts a repaired or merged segment, unless it is old news or has none of these rows.
  void learn(const Entry& segment);

  std::vector<Entry> segments;  // by their first rows; after a merge, the last may have later rows too
  std::size_t rows;             // as the agents hold them
  MatrixInfo info;
  std::vector<std::string> warnings;
  std::vector<std::string> caveats;                    // as in a Report
  std::map<Stamp, std::shared_ptr<PartCache>> caches;  // by part; fetched on first use
  std::size_t columns_max = SIZE_MAX;                  // the widest X for which the holders last had memory
};

// A segment that has just been committed.
struct NewSegment {
  Entry entry;
  int can_lose = 0;
  std::vector<Manifest> manifests{};  // by part
  std::vector<std::string> warnings{};
  std::vector<std::string> caveats{};
};

// A handle on `written` and the segments of `before`. Throws ClusterError if `written` is lost already.
std::shared_ptr<Stored> handle_on(NewSegment written, const Stored* before = nullptr);

Task<std::shared_ptr<Stored>> open(Session& session, std::string name);
// Text that stands for the handle's version and rows. With it, open_version() gives any sink a handle on the same.
std::string version_of(const Stored& stored);
Task<std::shared_ptr<Stored>> open_version(Session& session, std::string name, std::string version);
// Looks for newer segments, more thoroughly if the first answers leave `row` where it was, and returns whether it has
// moved from the segment of rank `known`. Throws NotFound if this version is gone.
Task<bool> follow_row(Session& session, Stored& stored, std::size_t row, Entry::Rank known);
// Throws NotFound unless `current` is of the same version as `known`.
void require_same_version(const Entry& known, const Entry& current);

}  // namespace prorata
