#include "sink/catalog/stored_part.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/manifest_download.hpp"

namespace prorata {

Task<void> StoredPart::load() {
  while (!stored_.caches.contains(part().id)) {
    std::string losses;
    std::optional<Manifest> manifest = co_await download_manifest(session_, entry_, index_, losses);
    if (manifest) {
      stored_.caches[part().id] = std::make_shared<PartCache>(std::move(*manifest));
    } else if (const bool has_moved = co_await find_newer_layout(); !has_moved) {
      fail(losses);
    }
  }
  known_ = stored_.caches.at(part().id);
}

Task<bool> StoredPart::follow() {
  const bool has_moved = co_await find_newer_layout();
  if (has_moved) co_await load();
  co_return has_moved;
}

void StoredPart::fail(const std::string& losses) const {
  throw ClusterError(fmt::format("{} can do without {}, but these cannot serve it; bring them back, or put it again:{}",
                                 quote(entry_.name), format_count(part().code.r, "agent"), losses));
}

std::string StoredPart::title() const { return (index_ == 1 ? "the transpose of " : "") + quote(entry_.name); }

void StoredPart::note_shares(Report& report) const {
  for (HolderId holder = 0; holder < part().holders.size(); ++holder) {
    if (const auto node = session_.find(part().holders[holder])) report.agents[*node].share = part().shares[holder];
  }
}

Task<bool> StoredPart::find_newer_layout() {
  const bool has_moved = co_await follow_row(session_, stored_, row_, entry_.rank());
  if (!has_moved) co_return false;
  const Entry& newer = *stored_.segment_at(row_);
  if (newer.range() != entry_.range() || newer.parts.size() != entry_.parts.size()) throw StartOver();
  entry_ = newer;
  co_return true;
}

Task<void> for_each_segment(Session& session, Stored& stored, RowRange rows, const SegmentAction& action) {
  for (std::size_t row = rows.first; row < rows.end();) {
    if (stored.segment_at(row) == nullptr) co_await follow_row(session, stored, row, {});
    const Entry* segment = stored.segment_at(row);
    if (segment == nullptr) {
      throw ClusterError(
          fmt::format("no agent that answers knows where {} goes on after {}; bring the others back, or put it again",
                      quote(stored.front().name), format_count(row, stored.info.axis == 1 ? "column" : "row")));
    }
    StoredPart part(session, stored, row);
    const RowRange some{row - segment->first_row, std::min(rows.end(), segment->range().end()) - row};
    try {
      co_await part.load();
      co_await action(part, some);
      row += some.count;
    } catch (const StartOver&) {
      continue;
    }
  }
}

}  // namespace prorata
