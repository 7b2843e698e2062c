#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sink/catalog/stored.hpp"
#include "sink/runtime/open_job.hpp"

namespace prorata {

// Thrown if what a caller was doing with a segment must begin again, as when the segment is merged into a larger one.
struct StartOver : std::exception {};

// One segment of a stored matrix, or its stored transpose, in use by one call. It follows into any new layout.
class StoredPart {
 public:
  // Part `index` of the segment that has `row`, which must be known.
  StoredPart(Session& session, Stored& stored, std::size_t row, std::size_t index = 0)
      : session_(session), stored_(stored), row_(row), entry_(*stored.segment_at(row)), index_(index) {}

  // Fetches the manifest unless it is cached. Call this first.
  Task<void> load();
  // Loads the segment's newer layout, and returns whether there was one. Throws NotFound if this version is gone. Like
  // load(), it may throw StartOver.
  Task<bool> follow();
  // Throws ClusterError, which lists the `losses`.
  [[noreturn]] void fail(const std::string& losses) const;

  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] Stored& stored() const { return stored_; }
  [[nodiscard]] const Entry& entry() const { return entry_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] const Part& part() const { return entry_.parts.at(index_); }
  [[nodiscard]] PartCache& known() const { return *known_; }
  [[nodiscard]] const Layout& layout() const { return known_->manifest.layout; }
  [[nodiscard]] const MatrixMetadata& metadata() const { return known_->manifest.metadata; }
  [[nodiscard]] std::size_t rows() const { return known_->manifest.rows(); }
  [[nodiscard]] Holders holders() const { return Holders::called(session_, layout(), part().holders); }
  [[nodiscard]] std::string title() const;
  void note_shares(Report& report) const;

 private:
  Task<bool> find_newer_layout();

  Session& session_;
  Stored& stored_;
  std::size_t row_;
  Entry entry_;
  std::size_t index_;
  std::shared_ptr<PartCache> known_;
};

// Is given a loaded part, and some of its rows, which count from the segment's first.
using SegmentAction = std::function<Task<void>(StoredPart& part, RowRange rows)>;
// Goes through the segments that have the `rows`. An action that throws StartOver is repeated from the same row.
Task<void> for_each_segment(Session& session, Stored& stored, RowRange rows, const SegmentAction& action);

}  // namespace prorata
