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

// The random weights of a matrix's rows. They are independent, continuous and of variance 1: with equal or +-1 weights,
// erasing an innocent agent could cancel an error.
class ChecksumWeights {
 public:
  struct Seed {
    std::uint64_t value = 0;
    // State format 1 has Gaussians from one stream. Later weights are each a sum of four uniform numbers, which is ten
    // times faster, and can be made for any row without those before it.
    bool is_gaussian = false;
  };

  ChecksumWeights(Seed seed, std::size_t rows);

  // The result may lie in `buffer`, because the weights of a tall matrix would take more memory than it does.
  [[nodiscard]] std::span<const Checksums> of(RowRange rows, std::vector<Checksums>& buffer) const;

 private:
  Seed seed_;
  std::vector<Checksums> kept_;
};

// Sums weighted rows in float64, with an error that does not grow with their number.
class WeightedSum {
 public:
  explicit WeightedSum(std::size_t columns);

  // `rows` is row-major, with one row for each of the weights.
  void add(std::span<const Checksums> weights, const void* rows, Precision precision);

  void add_sums(std::span<const Checksums> sums);  // of other rows, by column

  [[nodiscard]] std::vector<Checksums> sums() const;

 private:
  void fold_pending();

  std::size_t columns_;
  std::size_t pending_rows_ = 0;
  std::vector<double> pending_;  // pending_, total_ and compensation_ are each checksum_count x columns
  std::vector<double> total_;
  std::vector<double> compensation_;
};

// The same for sparse rows, at a cost in proportion to their entries.
class SparseWeightedSum {
 public:
  explicit SparseWeightedSum(std::size_t columns);

  void add(const Checksums& weights, std::span<const std::uint32_t> columns, std::span<const double> values);
  [[nodiscard]] std::vector<Checksums> take_sums();

 private:
  struct Column {
    Checksums total;
    Checksums compensation;
  };

  struct Term {
    Column* column = nullptr;
    Checksums addends{};
  };

  static void apply(const Term& term);

  Bytes columns_;
  // Entries are scattered over far more columns than the cache holds, so each waits here while its column is fetched.
  std::array<Term, 32> waiting_{};
  std::size_t terms_ = 0;
};

// (W A) X, from the checksums of A's columns.
std::vector<Checksums> checksums_of_product(std::span<const Checksums> of_a, const Matrix& x);

// The checksums of the checksums: (W A) V for three more columns of random weights V. A short, wide matrix keeps only
// this, because its checksums would be larger than itself. They can be computed again from its blocks, and verified.
std::vector<Checksums> sketch_of(std::span<const Checksums> checksums, std::uint64_t seed);

}  // namespace prorata
