#include "agent/storage/state_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/storage/state_files.hpp"
#include "agent/timing.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr double slowest_bytes_per_second = 5e6;

DiskOrder writing(std::string file, const Entry& entry) {
  return {.file = std::move(file), .contents = [entry] { return std::vector{seal(encode(entry))}; }};
}

}  // namespace

void StateWriter::step(const std::set<Store::Key>& changed, const Shards& uploads, Instant now, Outbox& outbox) {
  for (const Store::Key& key : changed) claim_files(key);
  watch_for_a_hang(now, outbox);
  const bool has_same_uploads = std::ranges::equal(uploads, uploads_seen_, {}, &Shards::value_type::first);
  if (has_same_uploads && changes_seen_ == store_.changes() && now < look_at_) return;
  changes_seen_ = store_.changes();
  look_at_ = now + timing::disk_retry_period;

  std::set<std::string> wanted;  // besides the claimed files
  const auto is_wanted = [&](const std::string& file) { return claimed_.contains(file) || wanted.contains(file); };
  bool may_remove = true;
  is_flushed_ = true;
  const auto want = [&](const std::string& file, const Entry& entry, std::size_t tries) {
    wanted.insert(file);
    for (const Part& part : entry.parts) wanted.insert(shard_file(part.id));
    may_remove = may_remove && (has(file) || failures_of(file) > 0);
    is_flushed_ = is_flushed_ && (has(file) || failures_of(file) >= tries);
  };
  std::erase_if(unsaved_, [&](const Store::Key& key) { return has(claims_.at(key).front()); });
  for (const Store::Key& key : unsaved_) {
    const Entry& entry = store_.entries().at(key);
    want(entry_file(entry), entry, 2);
    wanted.insert(prepared_file(entry));
  }
  for (const auto& [rank, prepared] : store_.prepared()) {
    const std::string file = prepared_file(prepared.entry);
    want(file, prepared.entry, 1);
    if (is_untried(file)) order(writing(file, prepared.entry), outbox);
  }
  save_uploads(uploads, outbox);
  for (const auto& [part, shard] : uploads) wanted.insert(shard_file(part));
  for (const auto& [part, shard] : store_.orphans()) wanted.insert(shard_file(part));
  // A vote for an append that has been taken back must not return after a power cut.
  const auto is_stale_vote = [&](const std::string& file) {
    return file.ends_with(".prepared") && !wanted.contains(file);
  };
  is_flushed_ =
      is_flushed_ && std::ranges::none_of(unclaimed_, is_stale_vote) && std::ranges::none_of(busy_, is_stale_vote);
  std::erase_if(failures_, [&](const auto& failed) { return !is_wanted(failed.first); });
  if (may_remove) remove_unwanted(is_wanted, now, outbox);
  for (const Store::Key& key : unsaved_) save_entry(store_.entries().at(key), now, outbox);
  std::erase_if(damaged_, [&](const std::string& file) { return !is_wanted(file); });
  if (!damaged_.empty()) rewrite_damaged(now, outbox);
}

void StateWriter::verify(const std::string& file, FileCheck check, Outbox& outbox) {
  if (!has(file) || busy_.contains(file) || damaged_.contains(file)) return;
  order({.kind = DiskOrder::Kind::verify, .file = file, .is_bulk = true, .check = std::move(check)}, outbox);
  if (verifications_++ == 0) changes_at_verify_ = store_.changes();
}

void StateWriter::finish(const DiskOrder& order, const std::optional<std::string>& failure, Instant now,
                         Outbox& outbox) {
  answered_at_ = now;
  busy_.erase(order.file);
  busy_.erase(order.from);
  bulk_.erase(order.file);
  if (order.kind == DiskOrder::Kind::verify) {
    --verifications_;
    if (std::exchange(is_stuck_, false)) trouble_.clear();
    // There is work only after damage, or if this check may have delayed a removal.
    if (failure || changes_at_verify_ != store_.changes()) look_at_ = now;
    if (!failure) return;
    damaged_.insert(order.file);
    outbox.note(Level::warning, fmt::format("in the state directory, {}; it is written again from memory", *failure));
    return;
  }
  look_at_ = now;
  const bool has_failed_before = failures_.contains(order.file) || unremoved_.erase(order.file) > 0;
  if (failure && !has_failed_before) outbox.note(Level::warning, *failure);
  if (std::exchange(is_stuck_, false) || failure || has_failed_before || order.is_bulk) trouble_ = failure.value_or("");
  if (order.kind == DiskOrder::Kind::remove) {
    --removals_;
    if (failure) unremoved_[order.file] = now + timing::disk_retry_period;
  } else if (failure) {
    Failure& failed = failures_[order.file];
    failed = {.text = *failure,
              .count = failed.count + 1,
              .retry_at = failed.count == 0 ? now : now + timing::disk_retry_period};
  } else {
    saved_.erase(order.from);
    unclaimed_.erase(order.from);
    saved_.insert(order.file);
    if (!claimed_.contains(order.file)) unclaimed_.insert(order.file);
    unreadable_.erase(order.file);
    damaged_.erase(order.file);
    failures_.erase(order.file);
  }
}

std::optional<std::string> StateWriter::failure_of(const std::string& file) const {
  return failures_.contains(file) ? std::optional(failures_.at(file).text) : std::nullopt;
}

std::size_t StateWriter::failures_of(const std::string& file) const {
  return failures_.contains(file) ? failures_.at(file).count : 0;
}

bool StateWriter::is_untried(const std::string& file) const {
  return !has_sound(file) && !busy_.contains(file) && !failures_.contains(file);
}

void StateWriter::claim_files(const Store::Key& key) {
  for (const std::string& file : claims_[key]) {
    claimed_.erase(claimed_.find(file));
    if (has(file) && !claimed_.contains(file)) unclaimed_.insert(file);
  }
  claims_.erase(key);
  unsaved_.erase(key);
  const auto found = store_.entries().find(key);
  if (found == store_.entries().end()) return;
  std::vector<std::string>& files = claims_[key] = {entry_file(found->second)};
  for (const Part& part : found->second.parts) files.push_back(shard_file(part.id));
  for (const std::string& file : files) {
    claimed_.insert(file);
    unclaimed_.erase(file);
  }
  unsaved_.insert(key);
}

void StateWriter::watch_for_a_hang(Instant now, Outbox& outbox) {
  if (busy_.empty()) answered_at_ = now;
  Duration allowed = timing::disk_silence_max;
  for (const auto& [file, bytes] : bulk_) allowed += from_seconds(real(bytes) / slowest_bytes_per_second);
  if (is_stuck_ || now - answered_at_ <= allowed) return;
  is_stuck_ = true;
  trouble_ = fmt::format("the disk of its state directory has not answered for {:.0f} s; look at that disk",
                         to_seconds(allowed));
  outbox.note(Level::warning, trouble_);
}

// A holder commits by a rename, which works even on a full disk. Any other entry is safe on its holders, so if writing
// it fails, the files that it replaces may be removed first.
void StateWriter::save_entry(const Entry& entry, Instant now, Outbox& outbox) {
  const std::string file = entry_file(entry);
  const std::string prepared = prepared_file(entry);
  if (busy_.contains(file) || busy_.contains(prepared)) return;
  if (failures_.contains(file) && (removals_ > 0 || now < failures_.at(file).retry_at)) return;
  order(
      has(prepared) ? DiskOrder{.kind = DiskOrder::Kind::rename, .file = file, .from = prepared} : writing(file, entry),
      outbox);
}

void StateWriter::save_uploads(const Shards& uploads, Outbox& outbox) {
  const std::set<Stamp> earlier = std::exchange(uploads_seen_, {});
  for (const auto& [part, shard] : uploads) {
    uploads_seen_.insert(part);
    const std::string file = shard_file(part);
    // A file from an earlier try at this upload may have been damaged since.
    if (has(file) && !earlier.contains(part)) damaged_.insert(file);
    if (!is_stuck_ && is_untried(file)) save_shard(part, *shard, outbox);
  }
}

void StateWriter::save_shard(Stamp part, const Shard& shard, Outbox& outbox) {
  order({.file = shard_file(part), .contents = contents_of(part, shard), .is_bulk = true}, outbox);
  bulk_[shard_file(part)] = shard.shape().bytes();
}

// The new file replaces the damaged one atomically, so the sound blocks in the old file stay until then.
void StateWriter::rewrite_damaged(Instant now, Outbox& outbox) {
  const auto is_due = [&](const std::string& file) {
    return damaged_.contains(file) && !busy_.contains(file) &&
           (!failures_.contains(file) || now >= failures_.at(file).retry_at);
  };
  for (const auto& [key, entry] : store_.entries()) {
    if (is_due(entry_file(entry))) order(writing(entry_file(entry), entry), outbox);
  }
  for (const auto& [part, shard] : store_.shards()) {
    if (is_due(shard_file(part))) save_shard(part, *shard, outbox);
  }
}

void StateWriter::remove_unwanted(const std::function<bool(const std::string&)>& is_wanted, Instant now,
                                  Outbox& outbox) {
  const auto removes = [&](const std::string& file) {
    if (is_wanted(file) || busy_.contains(file)) return false;
    order({.kind = DiskOrder::Kind::remove, .file = file}, outbox);
    ++removals_;
    return true;
  };
  for (const auto& [file, retry_at] : unremoved_) {
    if (now >= retry_at) removes(file);
  }
  std::erase_if(unclaimed_, [&](const std::string& file) { return removes(file) && saved_.erase(file) > 0; });
  if (store_.orphans().empty()) std::erase_if(unreadable_, removes);
}

void StateWriter::order(DiskOrder order, Outbox& outbox) {
  busy_.insert(order.file);
  if (!order.from.empty()) busy_.insert(order.from);
  outbox.disk.push_back(std::move(order));
}

}  // namespace prorata
