#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/outbox.hpp"
#include "agent/storage/store.hpp"
#include "wire/saved.hpp"

// The files of a state directory, as docs/storage.md lays them out. No file is ever changed, and they may be read in
// any order.
namespace prorata {

inline constexpr std::uint32_t state_format = 2;

std::string entry_file(const Entry& entry);
std::string prepared_file(const Entry& entry);
std::string shard_file(Stamp part);

// A body with a version and a checksum around it.
Bytes seal(std::string_view body);

// The contents of a shard's file, from the blocks that it has now.
std::function<std::vector<Bytes>()> contents_of(Stamp part, const Shard& shard);

struct SavedFile {
  std::string name;
  std::size_t size = 0;
  std::function<bool(std::size_t offset, std::span<std::byte> into)> read;  // returns whether it filled `into`
};

// The sealed body at the start of a file. Throws Malformed if it is damaged, and Incompatible if its format is newer.
std::string unseal(const SavedFile& file);

// Checks for the Scrubber. check_of_blocks() reads the blocks at `positions`, and the file's head if they start at 0.
FileCheck check_of_entry();
FileCheck check_of_blocks(const Shard& shard, RowRange positions);

struct Restored {
  std::vector<Entry> entries;
  std::vector<Entry> prepared;
  Shards shards;
  std::set<std::string> files;       // the files that need not be written again
  std::set<std::string> unreadable;  // damaged .entry and .prepared files
  std::vector<std::string> complaints;
};

// Loads all that passes its checksum, and ignores files with foreign names. Throws Incompatible at a newer format.
Restored restore(std::span<const SavedFile> files);

}  // namespace prorata
