#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "compute/blocks/block_sum.hpp"
#include "compute/coding/checksum.hpp"
#include "compute/coding/scaling.hpp"
#include "compute/placement/layout.hpp"

namespace prorata {

// What must be known about a coded matrix, beyond its blocks, to check and unscale its products.
struct MatrixMetadata {
  Precision precision = Precision::float64;
  std::vector<Exponent> exponents;            // by row
  std::vector<SpecialEntry> special_entries;  // in row-major order
  std::uint64_t checksum_seed = 0;
  std::vector<Checksums> checksums;  // by column, of the scaled matrix
  double noise = 0;                  // in eps: how far a scaled row may be from what its parity and the checksums imply
};

// Makes the coded blocks of a matrix A on demand, straight from the caller's memory. A first scan finds the metadata. A
// data block is then rows of A, each times 2^-exponent, and a parity block is the Code's sum of a stripe's data.
class Encoder {
 public:
  Encoder(RowSelection source, Precision precision, std::uint64_t checksum_seed);

  // Scans a few more megabytes, and returns whether rows remain. The other members need a finished scan.
  [[nodiscard]] bool scan_more();

  [[nodiscard]] const MatrixMetadata& metadata() const { return metadata_; }
  [[nodiscard]] std::span<const Checksums> weights() const { return weights_; }
  [[nodiscard]] std::size_t row_bytes() const { return source_.matrix.columns * size_of(metadata_.precision); }

  // Writes the bytes of a block from `offset` on; both ends fall between elements.
  void encode(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out);

  [[nodiscard]] std::vector<Checksums> checksums_of(std::span<const RowRange> ranges) const;

 private:
  void scan_row(std::size_t row, std::span<double> values);
  void scale(std::size_t first_row, std::size_t columns, std::span<double> values) const;
  void load_scaled(const Layout& layout, BlockId data, Rectangle part);

  RowSelection source_;
  MatrixMetadata metadata_;
  std::vector<Checksums> weights_;
  WeightedSum sum_;
  std::vector<double> panel_;
  BlockSum parity_;
};

}  // namespace prorata
