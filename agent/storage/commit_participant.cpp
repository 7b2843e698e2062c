#include "agent/storage/commit_participant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/jobs/store_jobs.hpp"
#include "agent/timing.hpp"
#include "base/text.hpp"
#include "sink/catalog/catalog.hpp"

namespace prorata {
namespace {

std::string news_of(const Entry& entry) {
  const std::string by = by_client(entry.author);
  if (entry.removed) return fmt::format("removed {}{}", quote(entry.name), by);
  if (entry.is_append())
    return fmt::format("appended {} to {}{}",
                       format_count(entry.rows, entry.orientation.is_by_columns ? "column" : "row"), quote(entry.name),
                       by);
  if (entry.revision != Stamp{} && entry.parts.empty())
    return fmt::format("changed who votes on appends to {}{}", quote(entry.name), by);
  if (entry.revision == Stamp{}) {
    const MatrixInfo info = info_of(std::span(&entry, 1), 0);
    return fmt::format("stored {} ({} x {}){}", quote(entry.name), info.rows, info.columns, by);
  }
  const Part& part = entry.parts.front();
  return fmt::format("laid {} out anew on {}{}; it can lose {}", quote(entry.name),
                     format_count(part.holders.size(), "agent"), by, part.code.r);
}

}  // namespace

std::uint64_t CommitParticipant::restore(Restored restored, Instant now) {
  std::uint64_t latest = 0;
  for (const auto& [part, shard] : restored.shards) latest = std::max(latest, part.time);
  for (Entry& entry : restored.prepared) {
    latest = std::max({latest, entry.version.time, entry.revision.time});
    // The agent may have fenced the sink before it stopped, and fences are not saved.
    Prepared prepared{.entry = std::move(entry), .shards = {}, .since = now, .is_fenced = true};
    for (const Part& part : prepared.entry.parts) prepared.shards.insert(restored.shards.extract(part.id));
    store_.prepare(std::move(prepared));
  }
  store_.keep_orphans(std::move(restored.shards));
  for (const Entry& entry : restored.entries) latest = std::max({latest, entry.version.time, entry.revision.time});
  std::ranges::sort(restored.entries, {}, &Entry::rank);
  for (const Entry& entry : restored.entries) {
    store_.merge(entry);
    if (restored.unreadable.empty()) store_.note_remembered(entry);
  }
  restored_at_ = incomplete_at_ = now;
  agrees_with_upstream_ = restored.unreadable.empty();  // the default for an agent without an upstream neighbour
  if (!store_.orphans().empty()) {
    restored.complaints.push_back(fmt::format("no entry names {}; the other agents will be asked",
                                              format_count(store_.orphans().size(), "file") + " of blocks"));
  }

  for (const std::string& complaint : restored.complaints)
    outbox_.note(Level::warning, "in the state directory, " + complaint);
  for (const std::string& name : store_.lacking()) {
    outbox_.note(
        Level::warning,
        fmt::format("some blocks of {} are missing here, and must be rebuilt from the other agents'", quote(name)));
  }
  writer_.emplace(store_, std::move(restored.files), std::move(restored.unreadable));
  return latest;
}

void CommitParticipant::receive(const CommitRequest& request, Instant now) {
  const Entry& entry = request.entry;
  const Prepared* prepared = store_.find_prepared(entry);
  if (request.phase == CommitRequest::Phase::fence) {
    for (const Part& part : entry.parts) jobs_.close(part.id);
    store_.fence(entry);
  } else if (request.phase == CommitRequest::Phase::withdraw) {
    note_offer(entry);
    if (prepared != nullptr && !prepared->is_fenced) store_.abandon(entry);
  } else if (prepared == nullptr && !entry.removed && !store_.has_room_for_name(entry.name)) {
    outbox_.refuse(request.request, Refusal::Reason::unable,
                   fmt::format("the cluster already stores {} matrices; remove some", limits::stored_names));
    return;
  } else if (request.phase == CommitRequest::Phase::prepare) {
    if (prepared == nullptr && !entry.is_append()) prepare(entry, now);  // step() votes on appends
  } else if (prepared != nullptr ? !prepared->is_fenced : entry.parts.empty() || has_upload_of_append(entry)) {
    // An empty matrix has no holders, so an agent counts as remembering its votes if the sink itself told it.
    if (entry.parts.empty() && entry.revision == Stamp{} && !entry.removed && store_.is_news(entry))
      store_.note_remembered(entry);
    merge(std::span(&entry, 1));
  }
  const bool is_stuck = writer_ && writer_->is_stuck();  // with a hung disk, stay silent rather than answer `busy`
  if (questions_.contains(request.request) && !is_stuck) outbox_.refuse(request.request, Refusal::Reason::busy);
  if (questions_.size() < questions_max) questions_.emplace(request.request, request);
}

void CommitParticipant::merge(std::span<const Entry> entries, bool is_catch_up) {
  for (const Entry& entry : entries) {
    // A holder that voted for a rival has its blocks of the winner all the same.
    if (has_upload_of_append(entry) && store_.find_prepared(entry) == nullptr) {
      store_.cancel(entry.parts.front().id);
      prepare(entry, {});
    }
    if (!store_.merge(entry)) continue;
    for (const Part& part : entry.parts) jobs_.close(part.id);
    news_.at(is_catch_up ? 1 : 0).emplace(entry.name, entry.first_row);
    // Monitors would show what was caught up on as if it had just happened.
    outbox_.note(entry.is_append() || is_catch_up ? Level::info : Level::notice,
                 (is_catch_up ? "caught up: " : "") + news_of(entry));
  }
}

// Asks the upstream neighbour for whatever differs. Entries that it lacks reach it in the same way, round the overlay.
void CommitParticipant::compare(std::uint64_t digest, const Contact& upstream) {
  agrees_with_upstream_ = digest == store_.digest();
  if (!agrees_with_upstream_) outbox_.send(upstream, store_.bucket_digests());
}

void CommitParticipant::send_differences(const CatalogDigests& theirs, const Recipient& to) {
  std::vector<Entry> entries;
  for (const auto& [key, entry] : store_.entries()) {
    const std::size_t bucket = CatalogDigests::bucket_of(entry.name);
    if (theirs.buckets[bucket] != store_.bucket_digests().buckets[bucket]) entries.push_back(entry);
  }
  if (is_flushed()) send_entries(to, entries, true);
}

void CommitParticipant::finish(const DiskOrder& order, const std::optional<std::string>& failure, Instant now) {
  if (writer_) writer_->finish(order, failure, now, outbox_);
}

void CommitParticipant::step(const Membership& membership, Instant now) {
  drop_orphans_if_sure(membership, now);
  save(now);
  // A vote waits until the disk has forgotten the one before it.
  for (const auto& [id, request] : questions_) {
    const bool is_offer = request.phase == CommitRequest::Phase::prepare && request.entry.is_append();
    if (is_offer && is_flushed() && note_offer(request.entry) && store_.admits_append(request.entry)) {
      prepare(request.entry, now);
      save(now);
    }
  }
  if (!is_flushed()) return;
  for (const auto& [id, request] : std::exchange(questions_, {})) answer(request);
  for (const bool is_catch_up : {false, true}) pass_on_news(membership, is_catch_up);
}

void CommitParticipant::pass_on_news(const Membership& membership, bool is_catch_up) {
  std::vector<Entry> entries;
  for (const Store::Key& key : std::exchange(news_.at(is_catch_up ? 1 : 0), {})) {
    if (store_.entries().contains(key)) entries.push_back(store_.entries().at(key));
  }
  if (entries.empty()) return;
  for (const Contact& neighbour : membership.out_neighbours()) send_entries(neighbour, entries, is_catch_up);
}

void CommitParticipant::prepare(const Entry& entry, Instant now) {
  Prepared prepared{.entry = entry, .shards = {}, .since = now};
  for (const Part& part : entry.parts) {
    if (std::ranges::count(part.holders, self_) == 0) continue;
    const auto* job = jobs_.find<StoreJob>(part.id);
    if (job == nullptr || !job->is_done()) return;
    prepared.shards[part.id] = job->shard();
  }
  if (prepared.shards.empty() || store_.prepared().size() >= Store::prepared_max) return;
  for (const auto& [part, shard] : prepared.shards) {
    if (!entry.is_append()) jobs_.close(part);
    if (store_.shard(part) != nullptr) return;  // an earlier offer of this append has not been withdrawn
  }
  if (store_.is_news(entry)) store_.prepare(std::move(prepared));
}

bool CommitParticipant::has_upload_of_append(const Entry& entry) const {
  return entry.is_append() && jobs_.find(entry.parts.front().id) != nullptr;
}

// Returns whether the append's uploads are all here, and have not been offered under this revision or a later one.
bool CommitParticipant::note_offer(const Entry& entry) {
  bool is_new = true;
  for (const Part& part : entry.parts) {
    auto* job = jobs_.find<StoreJob>(part.id);
    if (std::ranges::count(part.holders, self_) > 0)
      is_new = job != nullptr && job->note_offer(entry.revision) && is_new;
  }
  return is_new;
}

void CommitParticipant::save(Instant now) {
  const Shards uploads = jobs_.whole_uploads();
  const std::set<Store::Key> changed = store_.take_changed();
  if (writer_) writer_->step(changed, uploads, now, outbox_);
  for (const auto& [part, shard] : uploads) {
    if (!writer_ || writer_->has_sound(shard_file(part))) {
      jobs_.find<StoreJob>(part)->note_saved();
    } else if (const std::optional<std::string> failure = writer_->failure_of(shard_file(part))) {
      jobs_.give_up(part, Refusal::Reason::no_disk, *failure, outbox_);
    } else if (writer_->is_stuck()) {
      jobs_.give_up(part, Refusal::Reason::no_disk, writer_->trouble(), outbox_);
    }
  }
}

void CommitParticipant::drop_orphans_if_sure(const Membership& membership, Instant now) {
  if (!membership.is_everyone_present()) incomplete_at_ = now;
  if (agrees_with_upstream_ &&
      (now - incomplete_at_ >= timing::orphans_kept_min || now - restored_at_ >= timing::orphans_kept_max))
    store_.drop_orphans();
}

std::vector<Listed> CommitParticipant::list(const std::string& name) const {
  std::vector<Listed> entries = store_.list(name);
  for (Listed& listed : entries) listed.moved = jobs_.fraction_moved(listed.entry);
  return entries;
}

void CommitParticipant::answer(const CommitRequest& request) {
  const Entry& entry = request.entry;
  CommitReply reply{.request = request.request};
  for (Listed& listed : list(entry.name)) {
    const bool is_in_its_place = listed.entry.version != entry.version || listed.entry.first_row <= entry.first_row;
    if (is_in_its_place && !(reply.current && reply.current->entry.covers(entry))) reply.current = std::move(listed);
  }
  reply.has_upload = std::ranges::any_of(entry.parts, [&](const Part& part) { return jobs_.find(part.id) != nullptr; });
  reply.remembers = store_.remembers(entry);
  const auto failure = writer_ ? writer_->failure_of(prepared_file(entry)) : std::nullopt;
  if (failure && store_.find_prepared(entry) != nullptr) {
    store_.abandon(entry);
    if (request.phase == CommitRequest::Phase::prepare) {
      outbox_.refuse(request.request, Refusal::Reason::no_disk, *failure);
      return;
    }
  }
  // An entry that a later one has replaced counts as prepared, since nothing needs to be kept for it.
  reply.has_prepared = store_.find_prepared(entry) != nullptr || (!entry.is_append() && !store_.is_news(entry));
  if (writer_ && reply.current) {
    const Entry& known = reply.current->entry;
    reply.is_on_disk = writer_->has(entry_file(known));
    if (!reply.is_on_disk) reply.disk_trouble = writer_->failure_of(entry_file(known)).value_or("");
    reply.has_leftovers = !reply.disk_trouble.empty() && writer_->has_leftovers();
  }
  outbox_.send(request.request.sink, std::move(reply));
}

void CommitParticipant::send_entries(const Recipient& to, std::span<const Entry> entries, bool is_catch_up) {
  while (!entries.empty()) {
    const std::span<const Entry> some = entries.first(std::min(entries.size(), CatalogUpdate::entries_max));
    outbox_.send(to, CatalogUpdate{.entries = {some.begin(), some.end()}, .is_catch_up = is_catch_up});
    entries = entries.subspan(some.size());
  }
}

}  // namespace prorata
