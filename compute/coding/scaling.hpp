#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/for_each.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/sparse/subrows.hpp"

// Rows of A and columns of X are scaled by powers of two to a 2-norm in [0.5, 1) before they meet the code. Otherwise a
// small row rebuilt beside a large one would be all noise. Entries that are not finite count as zero here, and are kept
// aside as special entries.
namespace prorata {

using Exponent = std::int16_t;
inline constexpr Exponent all_zero = std::numeric_limits<Exponent>::min();
inline constexpr Exponent exponent_max = 1100;  // in magnitude, of any vector of doubles that we accept

// An entry that the scaled matrix cannot hold: one that is not finite, or so tiny that scaling would round it.
struct SpecialEntry {
  std::size_t row = 0;
  std::size_t column = 0;
  double value = 0;
  double lost = 0;  // of a finite value: what the block lacks of it, where that matters to products
};

// Multiplies by 2^-exponent, in two steps because that factor may be beyond the range of a double.
class Scale {
 public:
  explicit Scale(Exponent exponent);

  [[nodiscard]] double operator()(double value) const { return value * first_ * second_; }

 private:
  double first_;
  double second_;
};

void drop_non_finite(std::span<double> values);

// What measure_line() gives for a line with that squared norm, unless the sum may have overflowed or underflowed.
std::optional<Exponent> exponent_from_square(double square);

// The e for which 2^-e * line has a norm in [0.5, 1). Appends non-finite entries to `special_entries`, as row 0.
Exponent measure_line(std::span<const double> line, std::vector<SpecialEntry>& special_entries);

struct ScaledColumns {
  Matrix matrix;
  std::vector<Exponent> exponents;  // by column
  std::vector<SpecialEntry> special_entries;
};
ScaledColumns scale_columns(const MatrixView& x, Precision precision, ForEach for_each = in_turn);

// Multiplies entry (i, j) by 2^(row_exponents[i] + column_exponents[j]); rows of zeros become exact.
// Returns how many entries overflowed.
std::size_t unscale(const Matrix& product, std::span<const Exponent> row_exponents,
                    std::span<const Exponent> column_exponents);

// The same for a product with a row for each subrow, which it turns into one with a row for each row. Subrows are added
// up before they are unscaled, or they might overflow although their sum does not.
std::size_t fold_and_unscale(Matrix& product, const Subrows& subrows, std::span<const Exponent> subrow_exponents,
                             std::span<const Exponent> column_exponents);

}  // namespace prorata
