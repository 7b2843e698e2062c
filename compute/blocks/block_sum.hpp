#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "compute/kernels/elements.hpp"

namespace prorata {

// A weighted sum of blocks, kept in float64 and rounded once.
class BlockSum {
 public:
  explicit BlockSum(Precision precision) : precision_(precision) {}

  void add(double weight, const Bytes& block) {
    with_element_type(precision_, [&]<typename T> {
      sums_.resize(block.size() / sizeof(T));
      const T* values = block.as<T>();
      for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += weight * values[i];
    });
  }

  // Starts afresh afterwards. With no terms it writes zeros.
  void write_to(const Bytes& block) {
    with_element_type(precision_, [&]<typename T> {
      sums_.resize(block.size() / sizeof(T));
      std::ranges::transform(sums_, block.as<T>(), [](double sum) { return static_cast<T>(sum); });
    });
    clear();
  }

  void clear() { sums_.clear(); }

 private:
  Precision precision_;
  std::vector<double> sums_;
};

}  // namespace prorata
