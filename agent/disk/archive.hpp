#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/outbox.hpp"
#include "agent/store.hpp"

namespace prorata {

// Keeps a state directory in step with the store. Nothing is removed while an entry is still to be written, so the
// directory holds the old state of a name or the new one at every instant.
class Archive {
 public:
  Archive(const Store& store, std::set<std::string> files, std::set<std::string> unreadable)
      : store_(store), saved_(std::move(files)), unreadable_(std::move(unreadable)) {}

  // `uploads` are whole, and wait to be prepared.
  void step(const Shards& uploads, Instant now, Outbox& outbox);
  void finish(const DiskOrder& order, const std::optional<std::string>& failure, Instant now, Outbox& outbox);

  [[nodiscard]] bool has(const std::string& file) const { return saved_.contains(file); }
  [[nodiscard]] std::optional<std::string> failure_of(const std::string& file) const;

  // Whether every entry is on disk, or cannot be put there even with all that it replaces removed.
  [[nodiscard]] bool is_flushed() const { return is_flushed_ && changes_seen_ == store_.changes(); }

 private:
  struct Failure {
    std::string text;
    std::size_t count = 0;
    Instant retry_at;
  };

  [[nodiscard]] std::size_t failures_of(const std::string& file) const;
  [[nodiscard]] bool is_untried(const std::string& file) const;
  void save_entry(const Entry& entry, Instant now, Outbox& outbox);
  void remove_all_but(const std::set<std::string>& wanted, Outbox& outbox);
  void order(DiskOrder order, Outbox& outbox);

  const Store& store_;
  std::set<std::string> saved_;
  std::set<std::string> unreadable_;  // kept while there are strays, so that a restart would load those again
  std::set<std::string> busy_;
  std::size_t removals_ = 0;  // under way
  std::map<std::string, Failure> failures_;
  bool is_flushed_ = false;

  // It looks again only when one of these says so.
  std::optional<std::uint64_t> changes_seen_;
  std::set<Stamp> uploads_seen_;
  Instant look_at_;
};

}  // namespace prorata
