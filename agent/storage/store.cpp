#include "agent/storage/store.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace prorata {
namespace {

// Hashing the rank is enough, since no two entries share one.
std::uint64_t digest_of(const Entry& entry) {
  std::uint64_t digest = 0;
  for (const std::uint64_t word : {entry.version.time, entry.version.sink, entry.revision.time, entry.revision.sink})
    digest = Random(digest ^ word).next();
  return digest;
}

}  // namespace

bool Store::merge(const Entry& entry) {
  if (!is_news(entry)) return false;
  const std::vector<const Entry*> known = segments_of(entry.name);
  const auto is_voter_of = [&](const Entry& segment) { return std::ranges::count(segment.voters, self_) > 0; };
  for (const Entry* old : known) {
    // One that has only now become a voter has no vote to forget.
    const bool is_new_layout = old->version == entry.version && old->range() == entry.range();
    if (is_new_layout && !old->voters.empty() && !is_voter_of(*old) && is_voter_of(entry)) note_remembered(entry);
    if (entry.covers(*old)) erase(*old);
  }
  if (known.empty()) ++names_;
  const Key key(entry.name, entry.first_row);
  const Entry& kept = entries_.emplace(key, entry).first->second;
  for (const Part& part : kept.parts) entries_by_part_[part.id] = &kept;
  note_change(entry);
  ++changes_;
  claim_shards(entry);
  if (entry.removed) ++tombstones_;
  forget_old_tombstones();
  return entries_.contains(key);
}

bool Store::is_news(const Entry& entry) const {
  const std::vector<const Entry*> known = segments_of(entry.name);
  if (known.empty()) return entry.removed || names_ - tombstones_ < limits::catalog_names;
  if (std::ranges::any_of(known, [&](const Entry* other) { return other->covers(entry); })) return false;
  return known.size() < 2 * limits::segments ||
         std::ranges::any_of(known, [&](const Entry* other) { return entry.covers(*other); });
}

bool Store::admits_append(const Entry& entry) const {
  const std::vector<const Entry*> known = segments_of(entry.name);
  const auto is_rival = [&](const auto& ranked) {
    const Entry& other = ranked.second.entry;
    return other.is_append() && other.version == entry.version && other.first_row == entry.first_row;
  };
  const bool is_taken = !known.empty() && std::pair(known.back()->version, known.back()->range().end()) >
                                              std::pair(entry.version, entry.first_row);
  // A drain changes the voters, and a majority of the old ones need not overlap with one of the new.
  const bool has_other_voters = !known.empty() && known.back()->version == entry.version &&
                                known.back()->range().end() == entry.first_row && !known.back()->voters.empty() &&
                                known.back()->voters != entry.electors;
  return !is_taken && !has_other_voters && std::ranges::none_of(prepared_, is_rival);
}

bool Store::remembers(const Entry& entry) const {
  const auto found = remembered_.find(entry.name);
  return found != remembered_.end() && found->second == entry.version;
}

const Entry* Store::entry_with(Stamp part) const {
  const auto found = entries_by_part_.find(part);
  return found == entries_by_part_.end() ? nullptr : found->second;
}

std::vector<const Entry*> Store::segments_of(const std::string& name) const {
  std::vector<const Entry*> segments;
  for (auto next = entries_.lower_bound({name, 0}); next != entries_.end() && next->first.first == name; ++next)
    segments.push_back(&next->second);
  return segments;
}

void Store::prepare(Prepared prepared) {
  const Entry::Rank rank = prepared.entry.rank();
  for (const auto& [part, shard] : prepared.shards) dropped_.erase(part);  // from an earlier try of an append
  prepared_.emplace(rank, std::move(prepared));
  ++changes_;
}

const Prepared* Store::find_prepared(const Entry& entry) const {
  const auto found = prepared_.find(entry.rank());
  if (found == prepared_.end()) return nullptr;
  Entry asked = entry;
  asked.author = found->second.entry.author;  // another agent may know that client by another name
  return found->second.entry == asked ? &found->second : nullptr;
}

void Store::fence(const Entry& entry) {
  if (find_prepared(entry) != nullptr) prepared_.at(entry.rank()).is_fenced = true;
}

void Store::abandon(const Entry& entry) {
  if (find_prepared(entry) == nullptr) return;
  drop(prepared_.extract(entry.rank()).mapped().shards);
  ++changes_;
}

void Store::cancel(Stamp part) {
  const auto found =
      std::ranges::find_if(prepared_, [&](const auto& ranked) { return ranked.second.shards.contains(part); });
  if (found != prepared_.end() && !found->second.is_fenced) abandon(found->second.entry);
}

void Store::drop_orphans() {
  changes_ += orphans_.size();
  orphans_.clear();
}

bool Store::tidy_some() {
  const auto untidy = std::ranges::find_if(borrowers_, [](const auto& held) { return held.second->can_tidy(); });
  if (untidy == borrowers_.end()) return false;
  untidy->second->tidy_some();
  if (!untidy->second->borrows()) borrowers_.erase(untidy);
  return true;
}

std::shared_ptr<Shard> Store::shard(Stamp part) const {
  if (const auto found = shards_.find(part); found != shards_.end()) return found->second;
  for (const auto& [rank, prepared] : prepared_) {
    if (prepared.shards.contains(part)) return prepared.shards.at(part);
  }
  return nullptr;
}

std::shared_ptr<Shard> Store::shard_in_use(Stamp part) const {
  const auto found = dropped_.find(part);
  return found == dropped_.end() ? shard(part) : found->second.lock();
}

bool Store::has_room_for_name(const std::string& name) const {
  const std::vector<const Entry*> known = segments_of(name);
  return (!known.empty() && !known.front()->removed) || names_ - tombstones_ < limits::stored_names;
}

std::vector<Listed> Store::list(const std::string& name) const {
  std::vector<Listed> listing;
  for (auto next = entries_.lower_bound({name, 0});
       next != entries_.end() && (name.empty() || next->first.first == name); ++next) {
    Listed& listed = listing.emplace_back(Listed{.entry = next->second, .stripes = {}});
    for (const Part& part : listed.entry.parts) {
      const std::shared_ptr<Shard> held = shard(part.id);
      listed.stripes.push_back(held ? held->stripes() : std::vector<bool>());
    }
  }
  return listing;
}

std::vector<std::string> Store::lacking() const {
  std::set<std::string> names;
  for (const Stamp part : lacking_parts_) {
    if (const Entry* entry = entry_with(part)) names.insert(entry->name);
  }
  return {names.begin(), names.end()};
}

std::size_t Store::bytes() const {
  std::size_t total = shard_bytes_;
  for (const auto& [part, shard] : borrowers_) total -= shard->lent_bytes();
  const auto count = [&](const Shards& shards) {
    for (const auto& [part, shard] : shards) total += shard->bytes();
  };
  count(orphans_);
  for (const auto& [rank, prepared] : prepared_) count(prepared.shards);
  for (const auto& [part, dropped] : dropped_) {
    if (const std::shared_ptr<Shard> shard = dropped.lock()) total += shard->bytes();
  }
  return total;
}

void Store::claim_shards(const Entry& entry) {
  // A repair does not count, since an agent that has forgotten a vote may take part in one.
  const bool is_write = entry.is_append() || entry.revision == Stamp{};
  if (is_write && find_prepared(entry) != nullptr) note_remembered(entry);
  if (find_prepared(entry) != nullptr) {
    const auto prepared = prepared_.extract(entry.rank());
    for (const auto& [part, shard] : prepared.mapped().shards) hold(part, shard);
  }
  for (const Part& part : entry.parts) {
    const auto orphan = orphans_.find(part.id);
    if (orphan != orphans_.end() &&
        (orphan->second->manifest.empty() ? !part.manifest_holders.empty()
                                          : hash_of(orphan->second->manifest.span()) == part.manifest_hash))
      hold(part.id, orphans_.extract(orphan).mapped());
    if (shards_.contains(part.id)) {
      shards_.at(part.id)->let_lender_go();
    } else if (std::ranges::count(part.holders, self_) > 0) {
      lacking_parts_.insert(part.id);
    }
  }
  std::erase_if(prepared_, [&](const auto& ranked) {
    const Entry& other = ranked.second.entry;
    const bool has_lost_its_place =
        other.is_append() && other.version == entry.version && overlap(entry.range(), {other.first_row, 1}).count > 0;
    const bool is_moot = other.name == entry.name && (entry.covers(other) || has_lost_its_place);
    if (is_moot) drop(ranked.second.shards);
    return is_moot;
  });
}

void Store::hold(Stamp part, const std::shared_ptr<Shard>& shard) {
  if (!shards_.emplace(part, shard).second) return;
  shard_bytes_ += shard->whole_bytes();
  if (shard->borrows()) borrowers_.emplace(part, shard);
  shard->on_damage = [this, part] { lacking_parts_.insert(part); };
  if (!shard->damaged().empty()) shard->on_damage();
}

// For an entry that comes, and again when it goes.
void Store::note_change(const Entry& entry) {
  changed_.emplace(entry.name, entry.first_row);
  digest_ ^= digest_of(entry);
  bucket_digests_.buckets[CatalogDigests::bucket_of(entry.name)] ^= digest_of(entry);
}

void Store::erase(const Entry& entry) {
  const auto node = entries_.extract({entry.name, entry.first_row});  // which keeps `entry` alive until the end
  note_change(entry);
  if (entry.removed) --tombstones_;
  Shards gone;
  for (const Part& part : entry.parts) {
    gone.insert(shards_.extract(part.id));
    borrowers_.erase(part.id);
    lacking_parts_.erase(part.id);
    entries_by_part_.erase(part.id);
  }
  for (const auto& [part, shard] : gone) {
    shard_bytes_ -= shard->whole_bytes();
    shard->on_damage = nullptr;
  }
  drop(gone);
}

void Store::drop(const Shards& shards) {
  std::erase_if(dropped_, [](const auto& dropped) { return dropped.second.expired(); });
  dropped_.insert(shards.begin(), shards.end());
}

void Store::forget_old_tombstones() {
  if (tombstones_ <= tombstones_max) return;
  const auto age = [](const auto& named) { return std::pair(!named.second.removed, named.second.version); };
  const Entry& oldest = std::ranges::min_element(entries_, {}, age)->second;
  remembered_.erase(oldest.name);
  erase(oldest);
  --names_;
}

}  // namespace prorata
