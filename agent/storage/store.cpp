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
  if (entries_.contains(entry.name)) erase(entry.name);
  entries_.emplace(entry.name, entry);
  digest_ ^= digest_of(entry);
  ++changes_;
  claim_shards(entry);
  if (entry.removed) ++tombstones_;
  forget_old_tombstones();
  return entries_.contains(entry.name);
}

bool Store::is_news(const Entry& entry) const {
  const auto known = entries_.find(entry.name);
  if (known != entries_.end()) return known->second.rank() < entry.rank();
  return entry.removed || entries_.size() - tombstones_ < limits::catalog_names;
}

void Store::prepare(Prepared prepared) {
  const Entry::Rank rank = prepared.entry.rank();
  prepared_.emplace(rank, std::move(prepared));
  ++changes_;
}

const Prepared* Store::find_prepared(const Entry& entry) const {
  const auto found = prepared_.find(entry.rank());
  return found != prepared_.end() && found->second.entry == entry ? &found->second : nullptr;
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
  const auto untidy = std::ranges::find_if(shards_, [](const auto& held) { return held.second->can_tidy(); });
  if (untidy != shards_.end()) untidy->second->tidy_some();
  return untidy != shards_.end();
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
  const auto known = entries_.find(name);
  return (known != entries_.end() && !known->second.removed) || entries_.size() - tombstones_ < limits::stored_names;
}

std::vector<Listed> Store::list(const std::string& name) const {
  std::vector<Listed> listing;
  const auto [first, last] = name.empty() ? std::pair(entries_.begin(), entries_.end()) : entries_.equal_range(name);
  for (auto next = first; next != last; ++next) {
    Listed& listed = listing.emplace_back(Listed{.entry = next->second, .stripes = {}});
    for (const Part& part : listed.entry.parts) {
      const std::shared_ptr<Shard> held = shard(part.id);
      listed.stripes.push_back(held ? held->stripes() : std::vector<bool>());
    }
  }
  return listing;
}

std::vector<std::string> Store::lacking(const std::string& holder) const {
  const auto is_lacking = [&](const Part& part) {
    const std::shared_ptr<Shard> held = shard(part.id);
    return held ? !held->damaged().empty() : std::ranges::count(part.holders, holder) > 0;
  };
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (std::ranges::any_of(entry.parts, is_lacking)) names.push_back(name);
  }
  return names;
}

std::size_t Store::bytes() const {
  std::size_t total = 0;
  const auto count = [&](const Shards& shards) {
    for (const auto& [part, shard] : shards) total += shard->bytes();
  };
  count(shards_);
  count(orphans_);
  for (const auto& [rank, prepared] : prepared_) count(prepared.shards);
  for (const auto& [part, dropped] : dropped_) {
    if (const std::shared_ptr<Shard> shard = dropped.lock()) total += shard->bytes();
  }
  return total;
}

void Store::claim_shards(const Entry& entry) {
  if (find_prepared(entry) != nullptr) shards_.merge(prepared_.extract(entry.rank()).mapped().shards);
  for (const Part& part : entry.parts) {
    const auto orphan = orphans_.find(part.id);
    if (orphan != orphans_.end() &&
        (orphan->second->manifest.empty() ? !part.manifest_holders.empty()
                                          : hash_of(orphan->second->manifest.span()) == part.manifest_hash))
      shards_.insert(orphans_.extract(orphan));
    if (shards_.contains(part.id)) shards_.at(part.id)->let_lender_go();
  }
  std::erase_if(prepared_, [&](const auto& ranked) {
    const bool is_moot = ranked.second.entry.name == entry.name && ranked.first <= entry.rank();
    if (is_moot) drop(ranked.second.shards);
    return is_moot;
  });
}

void Store::erase(const std::string& name) {
  const auto node = entries_.extract(name);
  const Entry& entry = node.mapped();
  digest_ ^= digest_of(entry);
  if (entry.removed) --tombstones_;
  Shards gone;
  for (const Part& part : entry.parts) gone.insert(shards_.extract(part.id));
  drop(gone);
}

void Store::drop(const Shards& shards) {
  std::erase_if(dropped_, [](const auto& dropped) { return dropped.second.expired(); });
  dropped_.insert(shards.begin(), shards.end());
}

void Store::forget_old_tombstones() {
  if (tombstones_ <= tombstones_max) return;
  const auto age = [](const auto& named) { return std::pair(!named.second.removed, named.second.version); };
  erase(std::ranges::min_element(entries_, {}, age)->first);
}

}  // namespace prorata
