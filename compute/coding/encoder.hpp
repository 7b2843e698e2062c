#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/for_each.hpp"
#include "compute/blocks/block_sum.hpp"
#include "compute/coding/checksum.hpp"
#include "compute/coding/packing.hpp"
#include "compute/coding/scaling.hpp"
#include "compute/kernels/moments.hpp"
#include "compute/kernels/storage.hpp"
#include "compute/sparse/subrows.hpp"

namespace prorata {

// What must be known about a coded matrix, beyond its blocks, to check and unscale its products.
struct MatrixMetadata {
  Precision precision = Precision::float64;
  Packing packing{storage_of(precision)};
  std::size_t columns = 0;
  std::vector<Exponent> exponents;            // by row; for integers, packing.shift or all_zero
  std::vector<SpecialEntry> special_entries;  // in row-major order
  ChecksumWeights::Seed checksum_seed;
  std::vector<Checksums> checksums;  // by column, of the scaled matrix; empty while only `sketch` is known
  std::vector<Checksums> sketch{};
  double noise = 0;   // in eps: how far a scaled row may be from what its parity and the checksums imply
  Subrows subrows{};  // of a sparse matrix, in which all that is by row here is by subrow
  // Of the user's columns, which are the rows here if it was put with axis 1. Empty unless they were worth keeping.
  std::vector<Moments> moments{};
};

// In a manifest, the moments of a line take two doubles. Every holder may keep it, so they must be very small beside
// the `bytes` of the entries: a line has at least 8 KiB.
inline constexpr std::size_t moments_bytes = 2 * sizeof(double);
constexpr bool are_moments_worth_keeping(std::size_t lines, std::size_t bytes) {
  return 512 * moments_bytes * lines <= bytes;
}

inline BlockFormats formats_of(const Layout& layout, const MatrixMetadata& metadata) {
  return {layout, metadata.precision, metadata.packing, metadata.columns};
}

// Makes the coded blocks of a matrix A on demand, straight from the caller's memory. A first scan finds the metadata. A
// data block is then rows of A, each times 2^-exponent, and a parity block is the Code's sum of a stripe's data.
// Integer rows must stay whole, so all of them get the exponent of the largest. A sparse source must be canonical.
class Encoder {
 public:
  // If `source` is only the start of A, continue_with() gives the further rows, and finish() ends the scan.
  enum class Extent : std::uint8_t { whole, start };
  Encoder(RowSelection source, Precision precision, Storage storage, std::uint64_t checksum_seed,
          Extent extent = Extent::whole);
  // Before the scan of a sparse source: cuts its rows, and all later ones, into subrows.
  void cut_long_rows();
  // Before the scan: has it find MatrixMetadata::moments too, which saves PCA and regression a reading of the matrix.
  void find_moments(Orientation orientation);

  // Scans a few more megabytes, and returns whether rows remain. The other members need a finished scan. Throws
  // InputError at an entry that the storage type cannot hold.
  [[nodiscard]] bool scan_more(ForEach for_each = in_turn);

  // The blocks of earlier rows can no longer be made. Those rows must fill whole stripes.
  void continue_with(const MatrixView& rows);
  void finish();

  [[nodiscard]] const MatrixMetadata& metadata() const { return metadata_; }
  [[nodiscard]] std::size_t rows() const { return first_row_ + source_.rows(); }  // so far, counting subrows
  // After cut_long_rows(), those of the latest source.
  [[nodiscard]] std::optional<SparseRowSizes> sparse_sizes() const;
  [[nodiscard]] MatrixMetadata take_metadata() { return std::move(metadata_); }
  [[nodiscard]] const ChecksumWeights& weights() const { return weights_; }
  [[nodiscard]] std::optional<std::string> warning() const { return rounding_.warning(); }

  [[nodiscard]] bool can_encode(const Layout& layout, BlockId block) const;

  // Whether the source's rows are in place as the blocks hold them, but for their scale. Vector kernels then do the
  // work, and several threads may call encode() at once.
  [[nodiscard]] bool is_plain() const;

  // Writes the bytes of a block from `offset` on; both ends fall between elements.
  void encode(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) const;

  [[nodiscard]] std::vector<Checksums> checksums_of(std::span<const RowRange> ranges) const;

 private:
  // What a scan finds in some rows of a plain source.
  struct Survey {
    std::vector<Exponent> exponents{};
    std::vector<Checksums> checksums{};
    double largest_square = 0;
    std::vector<Moments> moments{};
  };

  [[nodiscard]] const std::byte* entry_at(std::size_t row, std::size_t column) const;
  [[nodiscard]] std::optional<Survey> survey(RowRange rows) const;
  void scan_more_dense(ForEach for_each);
  void scan_rows(RowRange rows);
  void finish_moments();
  void scan_row(std::size_t row, std::span<double> values);
  void scan_integer_row(std::span<const double> values);
  void note_rounded_entries(Exponent exponent, std::span<double> values);
  void scale(std::size_t first_row, std::size_t columns, std::span<double> values) const;
  void load_scaled(const Layout& layout, BlockId data, Rectangle part, std::vector<double>& panel) const;
  void encode_by_doubles(const Layout& layout, BlockId block, const Rectangle& part, std::span<std::byte> out) const;
  void encode_plain(const Layout& layout, BlockId block, const Rectangle& part, std::span<std::byte> out) const;

  // In sparse_encoding.cpp:
  void cut_source();
  void for_each_sparse_row(RowRange rows,
                           const std::function<void(std::size_t row, std::span<const std::uint32_t> columns,
                                                    std::span<double> values)>& action) const;
  void scan_more_sparse();
  void encode_sparse(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) const;
  [[nodiscard]] std::vector<Checksums> sparse_checksums_of(std::span<const RowRange> ranges) const;

  RowSelection source_;
  std::size_t first_row_ = 0;  // of A, at which the source begins
  Extent extent_;
  MatrixMetadata metadata_;
  ChecksumWeights weights_;
  bool is_exact_;                  // whether the storage type holds every value that the source can have
  bool has_extreme_rows_ = false;  // whose scale is too far from 1 to be applied as one factor
  Rounding rounding_;
  double largest_square_ = 0;  // of the norms of integer rows
  WeightedSum sum_;
  SparseWeightedSum sparse_sum_;  // one of the two has no columns
  std::optional<MomentSum> moments_;
  std::size_t subrow_length_ = 0;
  std::shared_ptr<const void> subrow_starts_;
};

}  // namespace prorata
