#include "compute/blocks/block_kind.hpp"

#include "compute/blocks/dense.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): every format is dense so far
const BlockKind& BlockFormat::kind() const { return dense_blocks(); }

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

void expand_rows(const BlockFormat& format, const Bytes& block, std::size_t rows, std::span<const double> factors,
                 Precision precision, std::span<std::byte> out) {
  std::vector<double> values;
  for (const RowRange panel : split({0, rows}, factors.empty() ? panel_rows(format.columns) : 1)) {
    values.resize(panel.count * format.columns);
    format.kind().expand(format, block, {panel, 0, format.columns}, values.data());
    store_as(storage_of(precision), values, factors.empty() ? 1 : factors[panel.first],
             &out[panel.first * format.columns * size_of(precision)]);
  }
}

}  // namespace prorata
