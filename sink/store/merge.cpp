#include "sink/store/merge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/read/rows.hpp"
#include "sink/store/segment_writer.hpp"

namespace prorata {
namespace {

[[noreturn]] void fail(const Entry& entry, const char* why) {
  throw ClusterError(fmt::format("the segments of {} stay unmerged, since {}", quote(entry.name), why));
}

}  // namespace

std::size_t data_bytes_of(std::span<const Entry> segments) {
  std::size_t bytes = 0;
  for (const Entry& segment : segments) bytes = std::min(bytes + data_bytes_of(segment), SIZE_MAX / 4);
  return bytes;
}

std::span<const Entry> plan_merge(std::span<const Entry> segments, MergePolicy policy) {
  for (; segments.size() > 1; segments = segments.subspan(1)) {
    if (segments.front().has_transpose || segments.front().parts.empty()) continue;
    std::size_t count = 1;
    while (count < segments.size() && segments[count].first_row <= segments[count - 1].range().end() &&
           data_bytes_of(segments.first(count + 1)) <= policy.bytes_max)
      ++count;
    const std::size_t bytes = data_bytes_of(segments.first(count));
    if (count > 1 && (bytes <= policy.free_bytes || 2 * data_bytes_of(segments.first(1)) <= bytes))
      return segments.first(count);
  }
  return {};
}

Task<bool> merge_once(Session& session, Stored& stored, MergePolicy policy) {
  const std::span<const Entry> run = plan_merge(stored.segments, policy);
  if (run.empty()) co_return false;
  const RowRange rows{run.front().first_row, run.back().range().end() - run.front().first_row};
  const RowRange columns{0, run.front().columns};
  const std::size_t parity = parity_of(run);
  Entry entry = like(run.front());
  entry.first_row = rows.first;
  entry.voters = voters_of(run.back(), session.settings());
  entry.was_rebuilt = std::ranges::any_of(run, &Entry::was_rebuilt);
  entry.tolerate = std::ranges::max(run, {}, &Entry::tolerate).tolerate;
  const Orientation orientation = entry.orientation;
  entry.orientation.is_complex = false;  // their parts are copied as the agents hold them

  SegmentWriter writer(session, entry, rows.count);
  const TakeRows write = [&](std::size_t first, RowsRead& values) -> Task<void> {
    if (first != writer.rows()) fail(entry, "they changed or failed their check while they were read");
    const MatrixPiece piece{.values = orientation.is_by_columns ? view_of(values).transposed() : view_of(values)};
    co_await writer.add(piece);
  };
  Report report;
  co_await read_rows(session, stored, std::span(&rows, 1), std::span(&columns, 1), write, report);
  const Commit commit = [&](CommitCoordinator& filled, Entry& merged) {
    if (filled.parts().front().code.r < parity) fail(merged, "they would have less parity on the agents that are left");
    merged.revision = session.new_stamp();
    merged.orientation = orientation;
    merged.was_rebuilt = merged.was_rebuilt || (report.rows_rebuilt > 0 && !merged.is_rebuilt_exactly());
    return filled.commit(merged);
  };
  const NewSegment written = co_await writer.finish(commit);
  stored.learn(written.entry);
  co_return true;
}

Task<MatrixInfo> merge_segments(Session& session, std::string name) {
  for (;;) {
    const LookupResult found = co_await find_matrix(session, name, Lookup::thorough);
    if (found.info.state != MatrixState::whole) co_return found.info;
    Stored stored(found.entries(), found.info);
    const bool has_merged = co_await merge_once(session, stored, merging_at_rest(session.settings().chunk_bytes));
    if (!has_merged) co_return found.info;
  }
}

}  // namespace prorata
