#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/storage/shard.hpp"
#include "base/limits.hpp"

namespace prorata {

using Shards = std::map<Stamp, std::shared_ptr<Shard>>;  // by part

// An entry between the two phases of its commit. Another holder may have committed it already, so its shards are kept,
// without a time limit, until the outcome is known or a later entry replaces it.
struct Prepared {
  Entry entry;
  Shards shards;
  Instant since;
  bool is_fenced = false;  // its sink is ignored, and the holders settle the outcome among themselves
};

// The catalog of stored names, of which every agent has a full copy, and this agent's shards of their parts. merge()
// keeps the entries that no other covers, tombstones included, so merging in any order gives the same catalog.
// What an agent asks at every step is kept up to date with each change, so that it costs nothing for each stored name.
class Store {
 public:
  static constexpr std::size_t tombstones_max = 4096;  // beyond that, the oldest are forgotten
  static constexpr std::size_t prepared_max = 256;

  using Key = std::pair<std::string, std::size_t>;  // an entry's name and first row
  using Entries = std::map<Key, Entry>;

  explicit Store(std::string self) : self_(std::move(self)) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() = default;

  // Returns whether the entry is news. If so, its prepared shards become current, and those of covered entries are
  // dropped.
  bool merge(const Entry& entry);
  [[nodiscard]] bool is_news(const Entry& entry) const;

  // Whether this agent may vote for the append: it knows no row at or beyond its place and no other voters for that
  // place, and has voted for no rival.
  [[nodiscard]] bool admits_append(const Entry& entry) const;
  // Whether this agent has been here, with its memory, since before the latest append to the entry's version.
  [[nodiscard]] bool remembers(const Entry& entry) const;
  void note_remembered(const Entry& entry) { remembered_[entry.name] = entry.version; }

  void prepare(Prepared prepared);
  [[nodiscard]] const Prepared* find_prepared(const Entry& entry) const;
  void fence(const Entry& entry);
  void abandon(const Entry& entry);
  void cancel(Stamp part);  // on a Close: abandons the prepared entry with this part, unless it is fenced

  // Orphans are shards from disk that no entry has claimed yet. merge() may claim them until drop_orphans().
  void keep_orphans(Shards orphans) { orphans_ = std::move(orphans); }
  void drop_orphans();

  // Calls Shard::tidy_some() on one shard that needs it, and returns whether there was one.
  bool tidy_some();

  [[nodiscard]] std::shared_ptr<Shard> shard(Stamp part) const;         // of a part that is current or prepared
  [[nodiscard]] std::shared_ptr<Shard> shard_in_use(Stamp part) const;  // also a dropped one that a job still holds
  [[nodiscard]] bool has_room_for_name(const std::string& name) const;

  // The entries for `name`, or its tombstone; or all entries if `name` is empty.
  [[nodiscard]] std::vector<Listed> list(const std::string& name) const;

  // The current parts whose blocks on this agent are missing or damaged, and their names in order.
  [[nodiscard]] const std::set<Stamp>& lacking_parts() const { return lacking_parts_; }
  [[nodiscard]] std::vector<std::string> lacking() const;
  // The places in the catalog whose entries have come, gone or been replaced since the last call.
  [[nodiscard]] std::set<Key> take_changed() { return std::exchange(changed_, {}); }

  [[nodiscard]] const Entry* entry_with(Stamp part) const;  // null if no current entry has that part
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] std::vector<const Entry*> segments_of(const std::string& name) const;  // by their first rows
  [[nodiscard]] const std::map<Entry::Rank, Prepared>& prepared() const { return prepared_; }
  [[nodiscard]] const Shards& shards() const { return shards_; }  // of the current entries
  [[nodiscard]] const Shards& orphans() const { return orphans_; }
  [[nodiscard]] bool has_matrices() const { return names_ > tombstones_; }
  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] const CatalogDigests& bucket_digests() const { return bucket_digests_; }
  [[nodiscard]] std::uint64_t changes() const { return changes_; }  // counts changes that must reach the disk
  [[nodiscard]] std::size_t bytes() const;

 private:
  void claim_shards(const Entry& entry);
  void hold(Stamp part, const std::shared_ptr<Shard>& shard);
  void note_change(const Entry& entry);
  void erase(const Entry& entry);
  void drop(const Shards& shards);
  void forget_old_tombstones();

  std::string self_;
  Entries entries_;
  std::set<Key> changed_;
  std::set<Stamp> lacking_parts_;
  std::map<std::string, Stamp> remembered_;  // versions, by name
  std::map<Stamp, const Entry*> entries_by_part_;
  Shards shards_;
  Shards borrowers_;             // those of shards_ that are not tidy yet
  std::size_t shard_bytes_ = 0;  // the whole_bytes() of shards_
  std::map<Entry::Rank, Prepared> prepared_;
  Shards orphans_;
  std::map<Stamp, std::weak_ptr<Shard>> dropped_;  // a running job may still be using them
  std::size_t names_ = 0;                          // with the tombstones
  std::size_t tombstones_ = 0;
  std::uint64_t digest_ = 0;
  CatalogDigests bucket_digests_;
  std::uint64_t changes_ = 0;
};

}  // namespace prorata
