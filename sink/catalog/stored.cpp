#include "sink/catalog/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <tuple>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"

namespace prorata {

const Entry* Stored::segment_at(std::size_t row) const {
  const auto after = std::ranges::upper_bound(segments, row, {}, &Entry::first_row);
  return after != segments.begin() && row < std::prev(after)->range().end() ? &*std::prev(after) : nullptr;
}

Stored Stored::copy() const {
  Stored other = *this;
  for (auto& [part, cache] : other.caches) cache = std::make_shared<PartCache>(*cache);
  return other;
}

void Stored::learn(const Entry& segment) {
  const auto covers_it = [&](const Entry& known) { return known.covers(segment); };
  const bool has_none_of_the_rows = segment.first_row >= rows && segment.range() != front().range();
  if (has_none_of_the_rows || std::ranges::any_of(segments, covers_it)) return;
  std::erase_if(segments, [&](const Entry& known) {
    if (!segment.covers(known)) return false;
    for (const Part& part : known.parts) caches.erase(part.id);
    return true;
  });
  segments.insert(std::ranges::upper_bound(segments, segment.first_row, {}, &Entry::first_row), segment);
}

std::shared_ptr<Stored> handle_on(NewSegment written, const Stored* before) {
  const Entry& entry = written.entry;
  if (written.can_lose < 0)
    throw ClusterError(
        fmt::format("too many agents were lost just as {} was stored; store it again", quote(entry.name)));
  auto stored = before != nullptr ? std::make_shared<Stored>(*before)
                                  : std::make_shared<Stored>(std::vector{entry}, MatrixInfo());
  stored->rows = entry.range().end();
  stored->learn(entry);
  const bool has_earlier = before != nullptr && entry.first_row > 0;
  stored->info = info_of(stored->segments, std::min(written.can_lose, has_earlier ? before->info.can_lose : INT_MAX));
  stored->warnings = std::move(written.warnings);
  stored->caveats = std::move(written.caveats);
  for (std::size_t part = 0; part < written.manifests.size(); ++part)
    stored->caches[entry.parts[part].id] = std::make_shared<PartCache>(std::move(written.manifests[part]));
  return stored;
}

Task<std::shared_ptr<Stored>> open(Session& session, std::string name) {
  const LookupResult found = co_await find_matrix(session, name);
  co_return std::make_shared<Stored>(found.entries(), found.info);
}

std::string version_of(const Stored& stored) {
  const Stamp version = stored.front().version;
  return fmt::format("{}-{:016x}-{}", version.time, version.sink, stored.rows);
}

Task<std::shared_ptr<Stored>> open_version(Session& session, std::string name, std::string version) {
  std::shared_ptr<Stored> stored = co_await open(session, name);
  std::size_t& rows = stored->rows;
  std::from_chars(version.data() + (version.rfind('-') + 1), std::to_address(version.end()), rows);
  if (version_of(*stored) != version)
    throw NotFound(fmt::format("{} has been replaced since it was opened; open it again", quote(name)));
  if (stored->segments.back().range().end() < rows) co_await follow_row(session, *stored, rows - 1, {});
  std::erase_if(stored->segments,
                [&](const Entry& segment) { return segment.first_row >= std::max<std::size_t>(rows, 1); });
  stored->info = info_of(stored->segments, stored->info.can_lose);
  (stored->info.axis == 0 ? stored->info.rows : stored->info.columns) = rows;
  co_return stored;
}

Task<bool> follow_row(Session& session, Stored& stored, std::size_t row, Entry::Rank known) {
  const auto has_moved = [&] {
    const Entry* segment = stored.segment_at(row);
    return segment != nullptr && segment->rank() != known;
  };
  // The nodes that know of a change may not be among the first to answer.
  for (Lookup lookup = Lookup::quick; !has_moved(); lookup = Lookup::thorough) {
    const std::optional<LookupResult> current = co_await look_up(session, stored.front().name, lookup);
    if (current && current->front().version >= stored.front().version) {
      for (const FoundSegment& segment : current->segments) {
        require_same_version(stored.front(), segment.entry);
        stored.learn(segment.entry);
      }
    }
    if (!current || current->info.can_lose < 0 || lookup == Lookup::thorough) break;
  }
  co_return has_moved();
}

void require_same_version(const Entry& known, const Entry& current) {
  const auto content = [](const Entry& of) {
    return std::tuple(of.version, of.precision, of.storage, of.columns, of.orientation, of.removed, of.is_sparse());
  };
  if (content(known) == content(current)) return;
  throw NotFound(fmt::format("{} has been {} since it was opened; open it again", quote(known.name),
                             current.removed ? "removed" : "replaced"));
}

}  // namespace prorata
