#pragma once

#include <vector>

#include "compute/blocks/block_kind.hpp"

namespace prorata {

// A weighted sum of blocks, or of the same run of entries in each. It is kept in float64 and rounded once.
class BlockSum {
 public:
  // A term that is shorter than the others ends in zeros.
  void add(double weight, const BlockFormat& format, std::span<const std::byte> entries) {
    sums_.resize(std::max(sums_.size(), entries.size() / size_of(format.storage)));
    format.kind().combiner()->add(format, weight, entries, sums_.data());
  }

  // Writes the sum, which is zeros without terms, and starts a new one.
  void write_to(const BlockFormat& format, std::span<std::byte> entries) {
    sums_.resize(entries.size() / size_of(format.storage));
    format.kind().combiner()->store(format, sums_.data(), entries);
    clear();
  }

  void clear() { sums_.clear(); }

 private:
  std::vector<double> sums_;
};

}  // namespace prorata
