#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/storage/shard.hpp"
#include "base/limits.hpp"

namespace prorata {

using Shards = std::map<Stamp, std::shared_ptr<Shard>>;  // by part

// An entry that any other holder may have been told to commit by now. So its shards are kept, for however long, until
// that is known, or a later entry makes it moot.
struct Prepared {
  Entry entry;
  Shards shards;
  Instant since;
  bool is_fenced = false;  // from its sink: the holders settle it among themselves
};

// The catalog of stored names, which every agent has whole, and this agent's shards of their parts.
// Merging entries in any order gives the same catalog.
class Store {
 public:
  static constexpr std::size_t tombstones_max = 4096;  // beyond that, the oldest are forgotten
  static constexpr std::size_t prepared_max = 256;

  // Returns whether the entry is news. It takes over the shards that were prepared for it, and drops those of the
  // entries that it outranks.
  bool merge(const Entry& entry);
  [[nodiscard]] bool is_news(const Entry& entry) const;

  void prepare(Prepared prepared);
  [[nodiscard]] const Prepared* find_prepared(const Entry& entry) const;
  void fence(const Entry& entry);
  void abandon(const Entry& entry);
  void cancel(Stamp part);  // on its sink's word

  // Shards from disk. Whichever no entry has claimed when they are dropped was left over.
  void keep_orphans(Shards orphans) { orphans_ = std::move(orphans); }
  void drop_orphans();

  // Moves some borrowed blocks into line, and says whether it did.
  bool tidy_some();

  [[nodiscard]] std::shared_ptr<Shard> shard(Stamp part) const;         // of a part that is current or prepared
  [[nodiscard]] std::shared_ptr<Shard> shard_in_use(Stamp part) const;  // or else still held by a running job
  [[nodiscard]] bool has_room_for_name(const std::string& name) const;

  // The entry for `name`, tombstone or not; or all entries if `name` is empty.
  [[nodiscard]] std::vector<Listed> list(const std::string& name) const;

  // The names of which `holder`, this agent, should have blocks that it has not.
  [[nodiscard]] std::vector<std::string> lacking(const std::string& holder) const;

  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::map<Entry::Rank, Prepared>& prepared() const { return prepared_; }
  [[nodiscard]] const Shards& shards() const { return shards_; }  // of the current entries
  [[nodiscard]] const Shards& orphans() const { return orphans_; }
  [[nodiscard]] bool has_matrices() const { return entries_.size() > tombstones_; }
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] std::uint64_t changes() const { return changes_; }  // counts those that matter to the disk
  [[nodiscard]] std::size_t bytes() const;

 private:
  void claim_shards(const Entry& entry);
  void erase(const std::string& name);
  void drop(const Shards& shards);
  void forget_old_tombstones();

  std::map<std::string, Entry> entries_;
  Shards shards_;
  std::map<Entry::Rank, Prepared> prepared_;
  Shards orphans_;
  std::map<Stamp, std::weak_ptr<Shard>> dropped_;  // a running job may still be using them
  std::size_t tombstones_ = 0;
  std::uint64_t digest_ = 0;
  std::uint64_t changes_ = 0;
};

}  // namespace prorata
