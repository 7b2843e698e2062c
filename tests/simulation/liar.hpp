#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include "base/random.hpp"
#include "compute/blocks/batch.hpp"

namespace prorata::test {

enum class Lie : std::uint8_t { wrong_entry, zeros, stale_block, swapped_blocks };
using LieCounts = std::array<std::size_t, 4>;  // by Lie

// Spoils the results of batches in the ways that failing machines do.
class Liar {
 public:
  explicit Liar(std::uint64_t seed) : random_(seed) {}

  void tamper(const Batch& batch);  // lies half of the time

  [[nodiscard]] const LieCounts& counts() const { return counts_; }
  [[nodiscard]] std::size_t in_partial_sums() const { return in_partial_sums_; }

 private:
  [[nodiscard]] bool tell(Lie lie, const Batch& batch);
  [[nodiscard]] Matrix any_block(const Batch& batch);

  Random random_;
  std::map<std::size_t, Matrix> earlier_;  // a block's result, by its size in bytes
  LieCounts counts_{};
  std::size_t in_partial_sums_ = 0;
};

}  // namespace prorata::test
