#pragma once

#include <map>
#include <vector>

#include "compute/coding/check.hpp"
#include "compute/placement/layout.hpp"

// The arithmetic of a transposed product. With S the scaled matrix, A^T Y = S^T W, where a row of the *weights* W is
// that of Y times the scale of A's row. So the product is a sum over blocks, each transposed times its rows of W.
namespace prorata {

// The weights of some data blocks, each with a row for every row of its block. All other blocks have weights of zero.
using Weights = std::map<BlockId, Matrix>;

struct ScaledWeights {
  Weights weights;             // each column is scaled so that its largest entry is about 1
  std::vector<int> exponents;  // by column: the product is to be multiplied by 2 to that power
};

// `y` belongs to the matrix's rows from `first_row` on. Entries that are not finite count as zero.
ScaledWeights scale_weights(const MatrixView& y, std::size_t first_row, const Layout& layout,
                            const MatrixMetadata& metadata);

// Multiplies a float64 product by the powers of two of its ScaledWeights, and returns how many entries overflowed.
std::size_t unscale_columns(const Matrix& product, std::span<const int> exponents);

// Weights on the blocks `planned`, k of each stripe, that give the same sum as `weights`, which may be on any blocks.
// That is possible because every block of a stripe is a combination of any k others.
Weights move_weights(const Layout& layout, const Weights& weights, const ByBlock<bool>& planned);

// Tests a partial sum G of a transposed product against random probes V: V^T G must equal (S V)^T W. S V comes from a
// checked forward product, and that of parity follows from it, so each partial sum can be tested alone.
class TransposedCheck {
 public:
  static ScaledColumns draw_probes(std::size_t depth, Precision precision, std::uint64_t seed);

  // `probed` is S times the scaled probes, in extended arithmetic. `has_rebuilt_rows` says that parity went into it.
  TransposedCheck(const ScaledColumns& probes, const Matrix& probed, bool has_rebuilt_rows, double noise);

  // `sum` is the float64 partial sum of the `blocks`, whose weights were computed in `arithmetic`.
  [[nodiscard]] Excess excess(const Layout& layout, const Weights& blocks, const Matrix& sum,
                              Arithmetic arithmetic) const;

 private:
  [[nodiscard]] std::vector<Checksums> probed_rows_of(const Layout& layout, BlockId block) const;

  Precision precision_;
  std::vector<Checksums> probes_;  // by column of S; each entry has variance 1
  std::vector<Checksums> probed_;  // by row
  bool has_rebuilt_rows_;
  double noise_;
};

}  // namespace prorata
