#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/outbox.hpp"
#include "agent/storage/store.hpp"

namespace prorata {

// Keeps a state directory in step with the store. Nothing is removed while an entry is still to be written, so the
// directory holds the old state of a name or the new one at every instant.
class StateWriter {
 public:
  StateWriter(const Store& store, std::set<std::string> files, std::set<std::string> unreadable)
      : store_(store), saved_(std::move(files)), unclaimed_(saved_), unreadable_(std::move(unreadable)) {}

  // `changed` is from Store::take_changed(). `uploads` are complete shards that wait to be prepared.
  void step(const std::set<Store::Key>& changed, const Shards& uploads, Instant now, Outbox& outbox);
  void finish(const DiskOrder& order, const std::optional<std::string>& failure, Instant now, Outbox& outbox);

  // Orders a check of a saved file, unless it is being changed. A damaged or missing file is written again.
  void verify(const std::string& file, FileCheck check, Outbox& outbox);
  [[nodiscard]] bool is_verifying() const { return verifications_ > 0; }

  [[nodiscard]] bool has(const std::string& file) const { return saved_.contains(file); }
  [[nodiscard]] bool has_sound(const std::string& file) const { return has(file) && !damaged_.contains(file); }
  [[nodiscard]] std::optional<std::string> failure_of(const std::string& file) const;
  [[nodiscard]] bool has_leftovers() const { return !unremoved_.empty(); }

  // The latest failure, until a retry succeeds or a file of blocks has been written.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  // Whether an order has been pending for much longer than any working disk would take.
  [[nodiscard]] bool is_stuck() const { return is_stuck_; }

  // Whether every entry is on disk, or has failed to be written even after the files that it replaces were removed.
  [[nodiscard]] bool is_flushed() const { return is_flushed_ && changes_seen_ == store_.changes(); }

 private:
  struct Failure {
    std::string text;
    std::size_t count = 0;
    Instant retry_at;
  };

  [[nodiscard]] std::size_t failures_of(const std::string& file) const;
  [[nodiscard]] bool is_untried(const std::string& file) const;
  void claim_files(const Store::Key& key);
  void watch_for_a_hang(Instant now, Outbox& outbox);
  void save_entry(const Entry& entry, Instant now, Outbox& outbox);
  void save_uploads(const Shards& uploads, Outbox& outbox);
  void save_shard(Stamp part, const Shard& shard, Outbox& outbox);
  void rewrite_damaged(Instant now, Outbox& outbox);
  void remove_unwanted(const std::function<bool(const std::string&)>& is_wanted, Instant now, Outbox& outbox);
  void order(DiskOrder order, Outbox& outbox);

  const Store& store_;
  std::set<std::string> saved_;
  // These follow the catalog change by change, so that a step takes no time for the names that have not changed.
  std::set<std::string> unclaimed_;  // the saved files that no current entry claims
  std::multiset<std::string> claimed_;
  std::map<Store::Key, std::vector<std::string>> claims_;  // an entry's own file, and those of its shards
  std::set<Store::Key> unsaved_;
  std::set<std::string> unreadable_;  // kept while there are orphans, so that a restart would load those again
  std::set<std::string> damaged_;     // a subset of saved_
  std::set<std::string> busy_;
  std::size_t verifications_ = 0;        // under way
  std::uint64_t changes_at_verify_ = 0;  // store_.changes() when the first running verification began
  std::size_t removals_ = 0;             // under way
  std::map<std::string, Failure> failures_;
  std::map<std::string, Instant> unremoved_;  // when to try again
  std::map<std::string, std::size_t> bulk_;   // the sizes of the files of blocks that are under way
  Instant answered_at_;                       // when the disk last answered or was idle
  std::string trouble_;
  bool is_stuck_ = false;
  bool is_flushed_ = false;

  // step() looks for work only when the store has changed, the uploads have changed, or look_at_ has come.
  std::optional<std::uint64_t> changes_seen_;
  std::set<Stamp> uploads_seen_;
  Instant look_at_;
};

}  // namespace prorata
