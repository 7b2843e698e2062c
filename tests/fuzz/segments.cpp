// The target that feeds the segments of stored matrices, in any order and overlap, to the three places that keep them:
// an agent's catalog, a sink's reading of the agents' listings, and a sink's handle.

#include <algorithm>
#include <ranges>

#include "agent/storage/store.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/stored.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/simulation/invariant_checker.hpp"
#include "wire/saved.hpp"

namespace prorata::fuzz {
namespace {

// An entry is four bytes: its name and version, its first row, its rows and its revision. Every fourth version is a
// removal.
constexpr std::size_t entry_bytes = 4;
constexpr std::size_t entries_tried_max = 100;

std::vector<Entry> entries_from(std::string_view input) {
  std::vector<Entry> entries;
  for (; input.size() >= entry_bytes && entries.size() < entries_tried_max; input.remove_prefix(entry_bytes)) {
    const auto byte = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(input[at]); };
    const Stamp version{.time = 1 + (byte(0) / 2 % 8), .sink = 1 + (byte(0) % 2)};
    const Stamp own{.time = 1 + byte(3), .sink = 1 + entries.size()};
    Entry entry{.name = byte(0) % 2 == 0 ? "A" : "B", .version = version, .parts = {}, .revision = own};
    entry.removed = version.time % 4 == 0;
    entry.columns = entry.removed ? 0 : 1;
    entry.rows = entry.removed ? 0 : byte(2);
    if (entry.rows > 0) {
      entry.first_row = byte(1);
      entry.parts = {{.id = own, .manifest_bytes = 1, .code = {.k = 1, .r = 0}, .holders = {"a"}, .shares = {1}}};
    }
    entries.push_back(decode_entry(encode(entry)));
  }
  return entries;
}

// Those that no other covers, by name and first row.
Store::Entries uncovered(const std::vector<Entry>& entries) {
  Store::Entries kept;
  for (const Entry& entry : entries) {
    const auto covers_it = [&](const Entry& other) {
      return other.name == entry.name && other.rank() != entry.rank() && other.covers(entry);
    };
    if (std::ranges::none_of(entries, covers_it)) kept[{entry.name, entry.first_row}] = entry;
  }
  return kept;
}

bool has_row(const Entry& segment, std::size_t row) { return overlap(segment.range(), {row, 1}).count > 0; }

// A handle that knew one segment must find every one of its rows in those that it has learnt since.
void check_handle(const LookupResult& found, const std::vector<Entry>& entries) {
  const auto is_same_version = [&](const Entry& entry) { return entry.version == found.front().version; };
  Stored handle({*std::ranges::find_if(entries, is_same_version)}, found.info);
  for (const Entry& entry : entries | std::views::filter(is_same_version)) handle.learn(entry);
  for (std::size_t row = 0; row < handle.rows; ++row) {
    const bool is_known =
        std::ranges::any_of(found.segments, [&](const FoundSegment& segment) { return has_row(segment.entry, row); });
    const Entry* segment = handle.segment_at(row);
    test::demand(is_known ? segment != nullptr && has_row(*segment, row) : segment == nullptr, "a handle lost a row");
  }
}

}  // namespace

bool run_segments(std::string_view input) {
  const std::vector<Entry> entries = entries_from(input);
  const Store::Entries expected = uncovered(entries);
  Store forwards("a");
  Store backwards("a");
  for (const Entry& entry : entries) forwards.merge(entry);
  for (const Entry& entry : std::views::reverse(entries)) backwards.merge(entry);
  test::demand(forwards.entries() == expected && backwards.entries() == expected, "a catalog kept the wrong segments");
  test::demand(forwards.digest() == backwards.digest(), "equal catalogs had different digests");

  Listings listings(entries.size());  // each agent knows one entry
  for (NodeId node = 0; node < listings.size(); ++node)
    listings[node] = Listing{.request = {}, .entries = {{.entry = entries[node], .stripes = {{true}}}}};
  Store::Entries listed;
  bool are_usable = !entries.empty();
  for (const auto& [name, found] : results_in(listings)) {
    std::size_t end = 0;
    bool has_gap = false;
    for (const Entry& entry : found.entries()) {
      listed[{name, entry.first_row}] = entry;
      has_gap = has_gap || entry.first_row > end;
      end = std::max(end, entry.range().end());
    }
    test::demand(found.info.rows == end && has_gap == (found.info.can_lose < 0), "a listing misjudged a matrix");
    check_handle(found, entries);
    are_usable = are_usable && !has_gap;
  }
  test::demand(listed == expected, "a sink and an agent disagreed on the segments");
  return are_usable;
}

std::vector<std::string> segments_seeds() {
  return {{0, 0, 10, 0, 0, 10, 5, 1, 0, 15, 5, 2, 0, 10, 10, 3, 0, 0, 15, 4},  // appends, and two merges that overlap
          {1, 0, 0, 0, 1, 0, 7, 1, 1, 0, 7, 2, 7, 0, 0, 0, 9, 0, 3, 0}};       // empty, repaired, removed and put again
}

}  // namespace prorata::fuzz
