#include "agent/store.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace prorata {
namespace {

// No two entries share a version.
std::uint64_t digest_of(const Entry& entry) {
  return Random(Random(entry.version.time).next() ^ entry.version.sink).next();
}

}  // namespace

bool Store::merge(const Entry& entry) {
  if (const auto known = entries_.find(entry.name); known != entries_.end()) {
    if (known->second.version >= entry.version) return false;
    erase(entry.name);
  } else if (!entry.removed && entries_.size() - tombstones_ >= names_max) {
    return false;
  }
  entries_.emplace(entry.name, entry);
  digest_ ^= digest_of(entry);
  if (entry.removed) ++tombstones_;
  forget_old_tombstones();
  return entries_.contains(entry.name);
}

std::shared_ptr<Shard> Store::shard(Stamp part) const {
  const auto found = shards_.find(part);
  return found == shards_.end() ? nullptr : found->second;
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

std::size_t Store::bytes() const {
  std::size_t total = 0;
  for (const auto& [part, shard] : shards_) total += shard->bytes();
  for (const std::weak_ptr<Shard>& dropped : dropped_) {
    if (const std::shared_ptr<Shard> shard = dropped.lock()) total += shard->bytes();
  }
  return total;
}

void Store::erase(const std::string& name) {
  const auto node = entries_.extract(name);
  const Entry& entry = node.mapped();
  digest_ ^= digest_of(entry);
  if (entry.removed) --tombstones_;
  for (const Part& part : entry.parts) {
    if (const auto held = shards_.extract(part.id)) dropped_.push_back(held.mapped());
  }
  std::erase_if(dropped_, [](const std::weak_ptr<Shard>& shard) { return shard.expired(); });
}

void Store::forget_old_tombstones() {
  if (tombstones_ <= tombstones_max) return;
  const auto age = [](const auto& named) { return std::pair(!named.second.removed, named.second.version); };
  erase(std::ranges::min_element(entries_, {}, age)->first);
}

}  // namespace prorata
