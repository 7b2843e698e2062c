#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/coding/checksum.hpp"
#include "compute/coding/encoder.hpp"

namespace prorata {

// Bounds, in units of eps, the rounding error of one entry of a scaled product that sums `terms` terms. The bound grows
// as sqrt(terms), plus a constant for short sums of similar terms, whose errors do not cancel.
double rounding_of(std::size_t terms);

// The checksums that a scaled product must have, and the quantities that set the tolerance.
struct Expectation {
  Precision precision = Precision::float64;
  Arithmetic arithmetic = Arithmetic::native;
  std::size_t depth = 0;
  double noise = 0;                  // of the stored blocks, in units of eps
  std::vector<Checksums> checksums;  // by column

  // By column, for float32 only: an estimate of the column's norm plus the norm that it would have if the terms of its
  // entries had random signs. Rounding errors are normally in proportion to this.
  std::vector<double> sizes{};

  // In place of `checksums`, for the rows of a matrix that has kept only their sketch_of().
  std::vector<Checksums> sketch{};
  std::uint64_t sketch_seed = 0;

  [[nodiscard]] std::size_t columns() const { return sketch.empty() ? checksums.size() : depth; }

  // For A times `x`, where `of_a` are the checksums of A's columns.
  static Expectation of_product(std::span<const Checksums> of_a, const Matrix& x, Arithmetic arithmetic, double noise);

  // For the stored rows themselves, converted to float64.
  static Expectation of_rows(const MatrixMetadata& metadata);
};

// A discrepancy in multiples of two thresholds. NaN gives infinity.
//
// In float32 the worst case of rounding is as large as an ordinary entry of a long product, so a threshold that honest
// agents can never exceed would let a block of zeros pass. The second threshold follows the size of the result, and is
// up to a thousand times lower. A product between the two is computed again with Arithmetic::extended. In float64 the
// two are the same.
struct Excess {
  double over_possible = 0;  // above 1, some agent is certainly wrong
  double over_usual = 0;     // above 1, the product is in doubt; never less than `over_possible`
};

// Compares the weighted sums of a scaled product's rows, which may be added in any order, with an Expectation.
// docs/numerics.md derives the thresholds.
class Check {
 public:
  explicit Check(const Expectation& expectation);

  // `amplification` is 1 for rows that were computed directly, and otherwise that of their DecodingRow.
  void add(std::span<const Checksums> weights, const void* rows, double amplification);

  // `expected` describes the same product as in the constructor, restricted to the rows that were added.
  [[nodiscard]] Excess excess(const Expectation& expected) const;
  // The same for float64 rows that were read directly, and whose weighted sums are `found`.
  [[nodiscard]] static Excess of_sums(const Expectation& expected, std::span<const Checksums> found, std::size_t rows);
  [[nodiscard]] std::vector<Checksums> sums() const { return sum_.sums(); }

 private:
  [[nodiscard]] Excess compare(const Expectation& expected, std::span<const Checksums> found) const;
  [[nodiscard]] double possible_error(const Expectation& expected, std::size_t column) const;
  [[nodiscard]] double usual_error(const Expectation& expected, std::size_t column) const;
  [[nodiscard]] double float64_error(const Expectation& expected) const;

  Precision precision_;
  WeightedSum sum_;
  std::vector<double> squares_;  // by column, of the entries; kept only for extended float32 arithmetic
  double rows_ = 0;
  double amplified_rows_ = 0;  // every row counts as its amplification squared
  double rebuilt_rows_ = 0;    // the part of amplified_rows_ that was rebuilt from parity
};

}  // namespace prorata
