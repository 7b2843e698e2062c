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

// Whether holders add up the panels' products in float64, which takes twice the memory of their part of C again.
// Without that, the rounding of a long float32 product could be as large as its entries, and hide a block of zeros.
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

// What each holder has to show at the end.
struct SummaEvidence {
  std::span<Checksums> checksums;  // of all of scaled C, by column
  Matrix probed;                   // its own blocks of it, times the probes

  static std::size_t bytes_for(std::size_t rows, std::size_t columns, Precision precision);
  static SummaEvidence within(const Bytes& bytes, std::size_t rows, std::size_t columns, Precision precision);
};

// The sink's part, in the order of its members.
class SummaCheck {
 public:
  SummaCheck(MatrixMetadata a, MatrixMetadata b, std::uint64_t seed);

  [[nodiscard]] Precision precision() const { return a_.precision; }
  [[nodiscard]] std::size_t columns() const { return probes_.size(); }

  // To be multiplied by scaled B. That product and the next are to use Arithmetic::extended.
  [[nodiscard]] Matrix probes() const { return probes_in(b_.precision); }

  // From that product, what is to be multiplied by scaled A.
  [[nodiscard]] Matrix take_probed_b(const Matrix& product);
  void take_probed_a(const Matrix& product);

  // Those that are so small beside their row of A times B that half of their digits may be rounding.
  [[nodiscard]] std::size_t faint_rows() const;

  // Those that may have entries beyond the range of the precision. They are held scaled, so only `get` and later
  // products can overflow.
  [[nodiscard]] std::size_t huge_rows() const;

  [[nodiscard]] Bytes inputs() const;

  // Whether a holder's blocks and checksums are right, to within rounding. Blocks that it has reported as damaged are
  // not looked at.
  [[nodiscard]] bool accepts(const Layout& layout, HolderId holder, const Bytes& evidence,
                             const std::set<BlockId>& damaged);

  // Of C, once some evidence has been accepted. Nothing if its entries are far beyond the range of float64.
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
  int shift_ = 0;               // of all of C, as a power of two
  double gain_ = 1;             // by which that exceeds what B's norm alone would allow
  std::vector<Exponent> column_exponents_;
  std::vector<Probed> expected_;  // by row of C
  std::vector<Checksums> checksums_;
  double largest_error_ = 0;
};

}  // namespace prorata
