#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/jobs/job_queue.hpp"
#include "agent/storage/state_files.hpp"
#include "agent/storage/state_writer.hpp"

namespace prorata {

// A holder's side of the two-phase commit that a CommitCoordinator leads: `prepare` moves uploaded shards into the
// Store, `commit` merges the entry, and `fence` shuts the sink out. To prepare an append is to
// vote for it (sink/catalog/append_vote.hpp). This class also gossips the catalog. With a state
// directory, no reply or gossip reveals an entry before it is on disk.
class CommitParticipant {
 public:
  static constexpr std::size_t questions_max = 256;  // requests that await the disk; senders repeat any further

  CommitParticipant(std::string self, Store& store, JobQueue& jobs, Outbox& outbox)
      : self_(std::move(self)), store_(store), jobs_(jobs), outbox_(outbox) {}

  // Call this first, if the agent has a state directory. Returns the latest logical time in `restored`.
  std::uint64_t restore(Restored restored, Instant now);

  void receive(const CommitRequest& request, Instant now);
  void merge(std::span<const Entry> entries, bool is_catch_up = false);
  void compare(std::uint64_t digest, const Contact& upstream);
  void send_differences(const CatalogDigests& theirs, const Recipient& to);
  void finish(const DiskOrder& order, const std::optional<std::string>& failure, Instant now);
  void step(const Membership& membership, Instant now);

  [[nodiscard]] std::vector<Listed> list(const std::string& name) const;
  [[nodiscard]] StateWriter* writer() { return writer_ ? &*writer_ : nullptr; }
  [[nodiscard]] bool has_state_directory() const { return writer_.has_value(); }
  [[nodiscard]] std::string disk_trouble() const { return writer_ ? writer_->trouble() : ""; }

 private:
  void prepare(const Entry& entry, Instant now);
  [[nodiscard]] bool has_upload_of_append(const Entry& entry) const;
  bool note_offer(const Entry& entry);
  void save(Instant now);
  void pass_on_news(const Membership& membership, bool is_catch_up);
  void drop_orphans_if_sure(const Membership& membership, Instant now);
  void answer(const CommitRequest& request);
  void send_entries(const Recipient& to, std::span<const Entry> entries, bool is_catch_up);
  [[nodiscard]] bool is_flushed() const { return !writer_ || writer_->is_flushed(); }

  std::string self_;
  Store& store_;
  JobQueue& jobs_;
  Outbox& outbox_;
  std::optional<StateWriter> writer_;
  std::map<Stamp, CommitRequest> questions_;
  std::array<std::set<Store::Key>, 2> news_;  // to pass on: what has just happened, and what was caught up on
  bool agrees_with_upstream_ = false;
  Instant restored_at_;
  Instant incomplete_at_;  // when a node was last absent
};

}  // namespace prorata
