#include "compute/accelerator/block_cache.hpp"

#include <algorithm>

namespace prorata {
namespace {

// The fastest devices read this in a third of a millisecond, which is long beside a launch. BLAS indexes in 32 bits.
constexpr std::size_t chunk_bytes_max = 1024 * mebibyte;

}  // namespace

// Rows are padded for vector loads only where that adds a sixteenth at most.
std::size_t BlockCache::pitch_of(const BlockFormat& format) {
  using kernel_layout::alignment;
  const std::size_t bytes = format.columns * size_of(format.storage);
  return bytes >= 16 * alignment ? divide_up(bytes, alignment) * alignment : bytes;
}

std::size_t BlockCache::bytes_of(const BlockFormat& format) {
  return format.is_sparse() ? format.sparse_bytes : format.rows * pitch_of(format);
}

std::vector<BlockCache::Run> BlockCache::load(const Batch& batch, const std::stop_token& stop) {
  std::vector<Run> runs;
  for (std::size_t first = 0; first < batch.blocks.size() && !stop.stop_requested(); first = runs.back().blocks.end()) {
    Run& run = runs.emplace_back(run_at(batch, first));
    if (run.blocks.count > 0) continue;
    const std::scoped_lock lock(copying_);
    run = run_at(batch, first);  // the other thread may just have copied it
    if (run.blocks.count == 0) run = copy(batch, first);
  }
  return runs;
}

void BlockCache::drop_dead() {
  const std::scoped_lock lock(mutex_);
  for (auto chunk = chunks_.begin(); chunk != chunks_.end();) {
    const bool is_dead = std::ranges::all_of(chunk->blocks, [](const auto& block) { return block.second.expired(); });
    chunk = is_dead ? erase(chunk) : std::next(chunk);
  }
}

// If the owner has expired, another block has come to be at the same address.
const BlockCache::Place* BlockCache::find(const Batch& batch, std::size_t block) const {
  const auto found = places_.find(batch.blocks[block].data());
  if (found == places_.end()) return nullptr;
  const auto& [chunk, index] = found->second;
  return chunk->block_bytes == bytes_of(batch.format) && !chunk->blocks[index].second.expired() ? &found->second
                                                                                                : nullptr;
}

BlockCache::Chunks::iterator BlockCache::erase(Chunks::iterator chunk) {
  for (const auto& [address, owner] : chunk->blocks) {
    if (const auto place = places_.find(address); place != places_.end() && place->second.chunk == chunk)
      places_.erase(place);
  }
  bytes_ -= chunk->blocks.size() * chunk->block_bytes;
  return chunks_.erase(chunk);
}

BlockCache::Run BlockCache::run_at(const Batch& batch, std::size_t first) {
  const std::scoped_lock lock(mutex_);
  const Place* start = find(batch, first);
  if (start == nullptr) return {};
  const Chunk& chunk = *start->chunk;
  Run run{chunk.buffer, start->index * chunk.block_bytes, {first, 1}};
  for (; run.blocks.end() < batch.blocks.size(); ++run.blocks.count) {
    const Place* next = find(batch, run.blocks.end());
    if (next == nullptr || next->chunk != start->chunk || next->index != start->index + run.blocks.count) break;
  }
  chunks_.splice(chunks_.end(), chunks_, start->chunk);
  return run;
}

std::size_t BlockCache::count_missing(const Batch& batch, std::size_t first) {
  const std::size_t most = std::min({chunk_bytes_max, runtime_.info().buffer_bytes_max, budget_ / 4});
  const std::scoped_lock lock(mutex_);
  std::size_t count = 1;
  while (first + count < batch.blocks.size() && (count + 1) * bytes_of(batch.format) <= most &&
         find(batch, first + count) == nullptr)
    ++count;
  return count;
}

BlockCache::Run BlockCache::copy(const Batch& batch, std::size_t first) {
  const BlockFormat& format = batch.format;
  const std::size_t count = count_missing(batch, first);
  Chunk chunk{.buffer = {}, .block_bytes = bytes_of(format), .blocks = {}};
  make_room(count * chunk.block_bytes);
  chunk.buffer = runtime_.allocate(count * chunk.block_bytes);
  for (std::size_t index = 0; index < count; ++index) {
    const Bytes& block = batch.blocks[first + index];
    const std::size_t rows = format.is_sparse() ? 1 : format.rows;
    runtime_.write(Runtime::Stream::copies, {block.data(), rows, block.size() / rows}, chunk.buffer,
                   index * chunk.block_bytes, chunk.block_bytes / rows);
    bytes_copied_ += block.size();
    chunk.blocks.emplace_back(block.data(), block.share());
  }

  const std::scoped_lock lock(mutex_);
  const auto added = chunks_.insert(chunks_.end(), std::move(chunk));
  for (std::size_t index = 0; index < count; ++index) places_[added->blocks[index].first] = {added, index};
  bytes_ += count * added->block_bytes;
  return {added->buffer, 0, {first, count}};
}

// A buffer that a batch is using would stay on the device anyway.
void BlockCache::make_room(std::size_t bytes) {
  drop_dead();
  const std::scoped_lock lock(mutex_);
  for (auto chunk = chunks_.begin(); chunk != chunks_.end() && bytes_ + bytes > budget_;)
    chunk = chunk->buffer.use_count() == 1 ? erase(chunk) : std::next(chunk);
}

}  // namespace prorata
