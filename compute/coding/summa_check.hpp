#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "compute/coding/encoder.hpp"

// The arithmetic of C = A B with both stored. With A and B scaled row by row, holders compute
//
//     scaled C = (scaled A) diag(factors) (scaled B)
//
// where the factors undo B's scaling and bring C's rows near a norm of 1. That is linear in A's rows, so A's parity
// gives C's. Random probes V then test every block: C V must equal A (B V), which two ordinary checked products give.
namespace prorata {

inline constexpr std::size_t probe_count = 8;

// Whether holders add up the panels' products in float64, which triples the memory for their part of C. Otherwise the
// rounding of a long float32 product could be as large as its entries, and hide a block of zeros.
constexpr bool sums_in_float64(Precision precision, std::size_t depth) {
  return precision == Precision::float32 && depth > 4 * float32_run;
}

// The memory that a holder needs for each of its rows of C while it computes them.
constexpr std::size_t summa_row_bytes(std::size_t depth, std::size_t columns, Precision precision) {
  return ((columns + probe_count) * size_of(precision)) +
         (sums_in_float64(precision, depth) ? columns * sizeof(double) : 0);
}

// What the sink sends to every holder of A.
struct SummaInputs {
  std::span<double> factors;       // by row of B
  std::span<Checksums> checksums;  // of scaled A, by column
  Matrix probes;                   // columns of B x probe_count

  static std::size_t bytes_for(std::size_t depth, std::size_t columns, Precision precision);
  static SummaInputs within(const Bytes& bytes, std::size_t depth, std::size_t columns, Precision precision);
};

// What each holder returns to the sink, to prove that its blocks of C are right.
struct SummaEvidence {
  std::span<Checksums> checksums;  // of all of scaled C, by column
  Matrix probed;                   // the holder's own blocks of scaled C, times the probes

  static std::size_t bytes_for(std::size_t rows, std::size_t columns, Precision precision);
  static SummaEvidence within(const Bytes& bytes, std::size_t rows, std::size_t columns, Precision precision);
};

// The sink's side of that check. The members are called in the order in which they are declared.
class SummaCheck {
 public:
  SummaCheck(MatrixMetadata a, MatrixMetadata b, std::uint64_t seed);

  [[nodiscard]] Precision precision() const { return a_.precision; }
  [[nodiscard]] std::size_t columns() const { return probes_.size(); }

  // The probes V, to be multiplied by scaled B. Both B V and A (B V) must use Arithmetic::extended.
  [[nodiscard]] Matrix probes() const { return probes_in(b_.precision); }

  // Takes scaled B times V, and returns the matrix to multiply by scaled A.
  [[nodiscard]] Matrix take_probed_b(const Matrix& product);
  void take_probed_a(const Matrix& product);

  // Counts the rows of C that are so small beside |row of A| * |B| that half of their digits may be rounding.
  [[nodiscard]] std::size_t faint_rows() const;

  // Counts the rows of C that may exceed the precision's range. C is held scaled, so only `get` and products overflow.
  [[nodiscard]] std::size_t huge_rows() const;

  [[nodiscard]] Bytes inputs() const;

  // Whether a holder's evidence is right to within rounding. Blocks in `damaged` are skipped.
  [[nodiscard]] bool accepts(const Layout& layout, HolderId holder, const Bytes& evidence,
                             const std::set<BlockId>& damaged);

  // C's metadata, once some evidence has been accepted. Nullopt if C's entries are far beyond the range of float64.
  [[nodiscard]] std::optional<MatrixMetadata> metadata() const;

 private:
  using Probed = std::array<double, probe_count>;

  [[nodiscard]] Matrix probes_in(Precision precision) const;
  [[nodiscard]] double threshold() const;
  [[nodiscard]] double factor_of(std::size_t row) const;
  [[nodiscard]] double norm_behind(const Probed& probed) const;
  [[nodiscard]] double error_of_block(const Layout& layout, BlockId block, const Matrix& probed) const;
  [[nodiscard]] double error_of_checksums(std::span<const Checksums> checksums) const;

  MatrixMetadata a_;
  MatrixMetadata b_;
  std::vector<Probed> probes_;  // by column of B
  int shift_ = 0;               // all of C is scaled by 2^shift_
  double gain_ = 1;             // the part of 2^shift_ beyond what B's norm alone would allow
  std::vector<Exponent> column_exponents_;
  std::vector<Probed> expected_;  // by row of C
  std::vector<Checksums> checksums_;
  double largest_error_ = 0;
};

}  // namespace prorata
