#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <stop_token>
#include <unordered_map>
#include <vector>

#include "compute/accelerator/runtime.hpp"
#include "compute/blocks/batch.hpp"

namespace prorata {

// The copies of blocks in a device's memory. A block never changes once it is whole, so its copy is good for as long
// as its Bytes live. Blocks that are copied together share a buffer, in which one kernel can go through all of them.
// Beyond the budget, the buffer that was used longest ago is dropped. All functions may be called from any thread.
class BlockCache {
 public:
  // Consecutive blocks of a batch, which lie end to end on the device.
  struct Run {
    DeviceBuffer buffer;
    std::size_t offset = 0;  // in bytes
    Range blocks;
  };

  // The bytes from one dense row to the next on the device.
  static std::size_t pitch_of(const BlockFormat& format);
  static std::size_t bytes_of(const BlockFormat& format);

  BlockCache(Runtime& runtime, std::size_t budget) : runtime_(runtime), budget_(budget) {}

  // Copies those of the batch's blocks that are not there yet. On `stop` it leaves out the rest.
  std::vector<Run> load(const Batch& batch, const std::stop_token& stop = {});
  void drop_dead();  // the buffers whose blocks are all gone from the host

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t bytes_copied() const { return bytes_copied_; }

 private:
  struct Chunk {
    DeviceBuffer buffer;
    std::size_t block_bytes = 0;
    std::vector<std::pair<const std::byte*, std::weak_ptr<void>>> blocks;  // where each is on the host, and its owner
  };
  using Chunks = std::list<Chunk>;
  struct Place {
    Chunks::iterator chunk;
    std::size_t index = 0;
  };

  // These two need mutex_.
  [[nodiscard]] const Place* find(const Batch& batch, std::size_t block) const;
  Chunks::iterator erase(Chunks::iterator chunk);

  // Each of these goes on from the batch's block `first`. run_at() has no blocks if that one is missing.
  [[nodiscard]] Run run_at(const Batch& batch, std::size_t first);
  [[nodiscard]] std::size_t count_missing(const Batch& batch, std::size_t first);
  [[nodiscard]] Run copy(const Batch& batch, std::size_t first);
  void make_room(std::size_t bytes);

  Runtime& runtime_;
  std::size_t budget_;
  std::mutex copying_;  // held for a whole copy, so that no block is copied twice
  std::mutex mutex_;    // held briefly, so that a batch whose blocks are here never waits for a copy
  Chunks chunks_;       // the one that was used longest ago comes first
  std::unordered_map<const std::byte*, Place> places_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> bytes_copied_ = 0;
};

}  // namespace prorata
