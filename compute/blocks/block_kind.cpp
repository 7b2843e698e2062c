#include "compute/blocks/block_kind.hpp"

#include "compute/blocks/dense.hpp"

namespace prorata {

const BlockKind& BlockFormat::kind() const {
  static const std::array<const BlockKind*, 2> kinds{&dense_blocks<double>(), &dense_blocks<float>()};  // by Precision
  return *kinds.at(static_cast<std::size_t>(precision));
}

std::size_t BlockFormat::bytes() const { return kind().bytes(*this); }

std::size_t BlockFormat::entries() const { return kind().entries(*this); }

void BlockKind::multiply_transposed(const BlockFormat& format, const Bytes& block, const Matrix& y, const Matrix& sums,
                                    const Device& device) const {
  std::vector<double> column(format.rows);
  for (std::size_t index = 0; index < format.columns; ++index) {
    expand(format, block, {{0, format.rows}, index, 1}, column.data());
    device.product(Strided<const double>{column.data(), 1, format.rows}, {y.elements<double>(), y.rows, y.columns},
                   {sums.elements<double>() + (index * y.columns), 1, y.columns}, true);
  }
}

}  // namespace prorata
