#pragma once

#include <set>
#include <vector>

#include "agent/storage/store.hpp"

namespace prorata {

// Has each stored shard copied to an agent's accelerator once, so that the first product does not wait for that.
class Preloader {
 public:
  // The blocks that are new in the store since the last call, as in Shard::preloads().
  [[nodiscard]] std::vector<Batch> take_new(const Store& store);

 private:
  std::set<Stamp> done_;  // parts
  std::optional<std::uint64_t> changes_seen_;
};

}  // namespace prorata
