#include "compute/blocks/block_kind.hpp"

#include "compute/blocks/dense.hpp"
#include "compute/blocks/sparse.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {

const BlockKind& BlockFormat::kind() const { return is_sparse() ? sparse_blocks() : dense_blocks(); }

std::size_t BlockFormat::bytes() const { return kind().bytes(*this); }

std::size_t BlockFormat::entries() const { return kind().entries(*this); }

void expand_rows(const BlockFormat& format, const Bytes& block, std::span<const double> factors, Precision precision,
                 std::span<std::byte> out) {
  std::vector<double> values(format.columns);
  for (std::size_t row = 0; row < factors.size(); ++row) {
    format.kind().expand(format, block, {{row, 1}, 0, format.columns}, values.data());
    store_as(storage_of(precision), values, factors[row], &out[row * format.columns * size_of(precision)]);
  }
}

}  // namespace prorata
