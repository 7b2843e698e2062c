#include "compute/coding/check.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/invariant.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr double eps32 = epsilon_of(Precision::float32);

// A weighted sum of errors is Gaussian, with the errors' norm as its standard deviation. One rounding is off by at most
// eps / 2, so 4 eps are eight standard deviations.
constexpr double per_rounding = 4;

// In units of eps times Expectation::sizes. Random data has errors of about 2 and constant data of up to 80.
constexpr double usual_rounding = 256;

// The weights have variance 1, so this estimates the squared norm of the column that was summed.
double mean_square(const Checksums& sums) {
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) / checksum_count;
}

}  // namespace

double rounding_of(std::size_t terms) { return 64 + (8 * std::sqrt(real(terms))); }

Expectation Expectation::of_product(std::span<const Checksums> of_a, const Matrix& x, Arithmetic arithmetic,
                                    double noise) {
  Expectation expected{.precision = x.precision,
                       .arithmetic = arithmetic,
                       .depth = x.rows,
                       .noise = noise,
                       .checksums = checksums_of_product(of_a, x)};
  if (x.precision != Precision::float32) return expected;
  std::vector<double>& sizes = expected.sizes;
  sizes.resize(x.columns);
  for (std::size_t row = 0; row < x.rows; ++row) {
    const double of_column = mean_square(of_a[row]);
    const float* values = x.elements<float>() + (row * x.columns);
    for (std::size_t column = 0; column < x.columns; ++column)
      sizes[column] += of_column * values[column] * values[column];
  }
  for (std::size_t column = 0; column < x.columns; ++column)
    sizes[column] = std::sqrt(sizes[column]) + std::sqrt(mean_square(expected.checksums[column]));
  return expected;
}

Expectation Expectation::of_rows(const MatrixMetadata& metadata) {
  // Parity is rounded to its own type, and the noise counts in eps of that.
  const bool is_coarse = parity_storage(metadata.packing.storage, metadata.precision) == Storage::float32;
  return {.depth = metadata.columns,
          .noise = per_rounding * (1 + metadata.noise) * (is_coarse ? eps32 / epsilon_of(Precision::float64) : 1),
          .checksums = metadata.checksums,
          .sketch = metadata.checksums.empty() ? metadata.sketch : std::vector<Checksums>(),
          .sketch_seed = metadata.checksum_seed.value};
}

Check::Check(const Expectation& expectation) : precision_(expectation.precision), sum_(expectation.columns()) {
  if (precision_ == Precision::float32 && expectation.arithmetic == Arithmetic::extended)
    squares_.resize(expectation.checksums.size());
}

void Check::add(std::span<const Checksums> weights, const void* rows, double amplification) {
  sum_.add(weights, rows, precision_);
  const double amplified = real(weights.size()) * amplification * amplification;
  rows_ += real(weights.size());
  amplified_rows_ += amplified;
  if (amplification > 1) rebuilt_rows_ += amplified;
  for (std::size_t row = 0; !squares_.empty() && row < weights.size(); ++row) {
    const float* values = static_cast<const float*>(rows) + (row * squares_.size());
    for (std::size_t column = 0; column < squares_.size(); ++column)
      squares_[column] += double{values[column]} * values[column];
  }
}

Excess Check::excess(const Expectation& expected) const { return compare(expected, sum_.sums()); }

Excess Check::of_sums(const Expectation& expected, std::span<const Checksums> found, std::size_t rows) {
  Check check{Expectation{}};
  check.rows_ = check.amplified_rows_ = real(rows);
  return check.compare(expected, found);
}

Excess Check::compare(const Expectation& expected, std::span<const Checksums> found) const {
  if (!expected.sketch.empty()) {
    // Each entry is a sum over all rows of their errors, which have a norm of a few eps, times weights of variance 1.
    const double possible = 4 * float64_error(expected);
    const std::vector<Checksums> sketch = sketch_of(found, expected.sketch_seed);
    double worst = 0;
    for (std::size_t i = 0; i < checksum_count * checksum_count; ++i) {
      const double discrepancy = std::abs(sketch[i / checksum_count][i % checksum_count] -
                                          expected.sketch[i / checksum_count][i % checksum_count]);
      worst = std::isfinite(discrepancy) ? std::max(worst, discrepancy / possible) : infinity;
    }
    return {.over_possible = worst, .over_usual = worst};
  }
  invariant(found.size() == expected.checksums.size());
  Excess worst;
  for (std::size_t column = 0; column < found.size(); ++column) {
    const double possible = possible_error(expected, column);
    const double usual =
        precision_ == Precision::float32 ? std::min(usual_error(expected, column), possible) : possible;
    for (std::size_t checksum = 0; checksum < checksum_count; ++checksum) {
      const double discrepancy = std::abs(found[column][checksum] - expected.checksums[column][checksum]);
      if (!std::isfinite(discrepancy)) return {.over_possible = infinity, .over_usual = infinity};
      worst.over_possible = std::max(worst.over_possible, discrepancy / possible);
      worst.over_usual = std::max(worst.over_usual, discrepancy / usual);
    }
  }
  return worst;
}

double Check::possible_error(const Expectation& expected, std::size_t column) const {
  if (precision_ == Precision::float64) return float64_error(expected);
  // The error of a weighted sum grows as the root of the number of rows.
  const double of_rows = std::sqrt(std::max(amplified_rows_, 1.0));
  if (expected.arithmetic == Arithmetic::native)
    return eps32 * ((2 * rounding_of(std::min(expected.depth, float32_run))) + expected.noise) * of_rows;
  // Extended arithmetic leaves only each entry's final rounding, and that of stored parity and of repaired rows.
  const double rounded = std::sqrt(squares_[column]) + std::sqrt(rebuilt_rows_) + (expected.noise * of_rows);
  return (eps32 * per_rounding * rounded) + float64_error(expected);
}

double Check::usual_error(const Expectation& expected, std::size_t column) const {
  const double amplification = std::sqrt(std::max(amplified_rows_ / std::max(rows_, 1.0), 1.0));
  const double of_noise = per_rounding * expected.noise * std::sqrt(rows_ / real(expected.depth));
  return (eps32 * amplification * ((usual_rounding * expected.sizes[column]) + of_noise)) + float64_error(expected);
}

// The rounding error of a float64 product. The expected checksums are float64 products, so they always have it.
double Check::float64_error(const Expectation& expected) const {
  return epsilon_of(Precision::float64) * (rounding_of(expected.depth) + expected.noise) *
         std::sqrt(std::max(amplified_rows_, 1.0));
}

}  // namespace prorata
