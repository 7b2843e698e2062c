#pragma once

#include <cstddef>
#include <vector>

#include "wire/messages.hpp"

namespace prorata {

// One holder's blocks of a coded matrix. They lie in work order, so that a batch is mostly one piece of memory.
class Shard {
 public:
  explicit Shard(Upload upload);

  // What a shard of `upload` would take, without taking it.
  static std::size_t bytes_for(const Upload& upload);

  [[nodiscard]] const Upload& shape() const { return upload_; }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] std::size_t block_bytes() const;
  [[nodiscard]] std::size_t bytes() const { return memory_.size() + manifest.size(); }
  [[nodiscard]] bool has(Block block) const;
  [[nodiscard]] Bytes block(Block block) const;

  // For each stripe, whether one of its blocks is here.
  [[nodiscard]] std::vector<bool> stripes() const;

  Bytes manifest;  // of a stored part

 private:
  Upload upload_;
  std::vector<Block> blocks_;
  std::vector<std::uint32_t> position_by_stripe_;
  Bytes memory_;
};

}  // namespace prorata
