#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/shard.hpp"
#include "base/limits.hpp"

namespace prorata {

// The catalog of stored names, which every agent has whole, and this agent's shards of their parts.
// Merging entries in any order gives the same catalog.
class Store {
 public:
  static constexpr std::size_t tombstones_max = 4096;  // beyond that, the oldest are forgotten

  // Above what sinks may store, since the sides of a partition can each store that much.
  static constexpr std::size_t names_max = 4 * limits::stored_names;

  // Returns whether the entry is news. The shards of the version that it replaces are dropped.
  bool merge(const Entry& entry);

  // For a part of a current entry.
  void keep(Stamp part, std::shared_ptr<Shard> shard) { shards_[part] = std::move(shard); }

  [[nodiscard]] std::shared_ptr<Shard> shard(Stamp part) const;
  [[nodiscard]] bool has_room_for_name(const std::string& name) const;

  // The entry for `name`, tombstone or not; or all entries if `name` is empty.
  [[nodiscard]] std::vector<Listed> list(const std::string& name) const;

  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] std::size_t bytes() const;

 private:
  void erase(const std::string& name);
  void forget_old_tombstones();

  std::map<std::string, Entry> entries_;
  std::map<Stamp, std::shared_ptr<Shard>> shards_;
  std::vector<std::weak_ptr<Shard>> dropped_;  // a running product may still be using them
  std::size_t tombstones_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace prorata
