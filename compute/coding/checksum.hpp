#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "compute/kernels/elements.hpp"

// Algorithm-based fault tolerance: for random weights W, a product C = A X must satisfy W C = (W A) X.
// With W A kept from encoding, the test costs the size of X plus the size of C.
namespace prorata {

inline constexpr std::size_t checksum_count = 3;

// One number for each checksum: the weights of a row, or the weighted sums of a column.
using Checksums = std::array<double, checksum_count>;

// The weights are independent Gaussians: with equal or +-1 weights, erasing an innocent agent could cancel an error.
std::vector<Checksums> checksum_weights(std::uint64_t seed, std::size_t rows);

// Sums weighted rows in float64, with an error that does not grow with their number.
class WeightedSum {
 public:
  explicit WeightedSum(std::size_t columns);

  // `rows` is row-major, with one row for each of the weights.
  void add(std::span<const Checksums> weights, const void* rows, Precision precision);

  [[nodiscard]] std::vector<Checksums> sums() const;

 private:
  void fold_pending();

  std::size_t columns_;
  std::size_t pending_rows_ = 0;
  std::vector<double> pending_;  // pending_, total_ and compensation_ are each checksum_count x columns
  std::vector<double> total_;
  std::vector<double> compensation_;
};

// (W A) X, from the checksums of A's columns.
std::vector<Checksums> checksums_of_product(std::span<const Checksums> of_a, const Matrix& x);

}  // namespace prorata
