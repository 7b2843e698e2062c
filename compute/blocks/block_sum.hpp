#pragma once

#include <vector>

#include "compute/blocks/block_kind.hpp"

namespace prorata {

inline const Combiner& dense_combiner(Precision precision) { return *BlockFormat{precision}.kind().combiner(); }

// A weighted sum of blocks, or of the same run of entries in each. It is kept in float64 and rounded once.
class BlockSum {
 public:
  // A term that is shorter than the others ends in zeros.
  void add(double weight, const Combiner& of, std::span<const std::byte> entries) {
    sums_.resize(std::max(sums_.size(), entries.size() / of.entry_bytes()));
    of.add(weight, entries, sums_.data());
  }

  // Writes the sum, or zeros if there are no terms, and then clears it.
  void write_to(const Combiner& of, std::span<std::byte> entries) {
    sums_.resize(entries.size() / of.entry_bytes());
    of.store(sums_.data(), entries);
    clear();
  }

  void clear() { sums_.clear(); }

 private:
  std::vector<double> sums_;
};

}  // namespace prorata
