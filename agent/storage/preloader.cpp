#include "agent/storage/preloader.hpp"

#include <algorithm>

namespace prorata {

std::vector<Batch> Preloader::take_new(const Store& store) {
  if (std::exchange(changes_seen_, store.changes()) == store.changes()) return {};
  std::erase_if(done_, [&](Stamp part) { return !store.shards().contains(part); });
  std::vector<Batch> preloads;
  for (const auto& [part, shard] : store.shards()) {
    if (shard->borrows()) {  // its blocks are about to move in memory, after which they would count as new ones
      changes_seen_.reset();
    } else if (done_.insert(part).second) {
      std::ranges::move(shard->preloads(shard->blocks()), std::back_inserter(preloads));
    }
  }
  return preloads;
}

}  // namespace prorata
