#pragma once

#include <span>

#include "compute/kernels/device.hpp"

namespace prorata {

class BlockKind;
struct Batch;

// The type and shape of a matrix's blocks. Layout, transfer, disk and repair see only a block's size and cost.
struct BlockFormat {
  Storage storage = Storage::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  int shift = 0;  // an entry is held as its value times 2^shift, so that a scaled row fits float16 or the integers
  std::size_t sparse_bytes = 0;  // the size of a sparse block, whatever its rows; 0 for a dense one

  [[nodiscard]] bool is_sparse() const { return sparse_bytes > 0; }
  // Sparse blocks differ in height, so the format that a matrix's blocks share is not quite that of each.
  [[nodiscard]] BlockFormat with_rows(std::size_t height) const {
    return {storage, height, columns, shift, sparse_bytes};
  }
  [[nodiscard]] const BlockKind& kind() const;
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] std::size_t entries() const;  // that a product multiplies by each column of X
  bool operator==(const BlockFormat&) const = default;
};

inline BlockFormat dense_format(Precision precision) { return {.storage = storage_of(precision)}; }

// How blocks are added up into parity, and rebuilt from it. Each function takes any run of whole entries.
class Combiner {
 public:
  virtual ~Combiner() = default;

  virtual void add(const BlockFormat& format, double weight, std::span<const std::byte> entries,
                   double* sums) const = 0;
  // Rounds `values` into `entries`.
  virtual void store(const BlockFormat& format, const double* values, std::span<std::byte> entries) const = 0;
};

// One way to hold a block's entries in bytes. To add a kind, implement this in files of its own, and return it from
// BlockFormat::kind().
class BlockKind {
 public:
  virtual ~BlockKind() = default;

  [[nodiscard]] virtual std::size_t bytes(const BlockFormat& format) const = 0;
  [[nodiscard]] virtual std::size_t entries(const BlockFormat& format) const = 0;
  // Whether bytes from the wire or the disk are safe to use as a block of this format.
  [[nodiscard]] virtual bool is_valid(const BlockFormat& format, const Bytes& block) const = 0;

  // Writes `part` of the block as row-major doubles. This is the slow, general path for what has no kernel.
  virtual void expand(const BlockFormat& format, const Bytes& block, const Rectangle& part, double* out) const = 0;

  virtual void multiply(const Batch& batch, const Rectangle& piece, const Device& device) const = 0;
  virtual void multiply_transposed(const Batch& batch, const Rectangle& piece, const Device& device) const = 0;

  // Some entries of a block, as a block of the same storage with just those rows and columns. Sparse columns keep
  // their numbers.
  [[nodiscard]] virtual Bytes select(const BlockFormat& format, const Bytes& block, std::span<const RowRange> rows,
                                     std::span<const RowRange> columns) const = 0;

  // Whether bytes from the wire are safe to use as the selection of so many rows and columns.
  [[nodiscard]] virtual bool is_selection(const BlockFormat& format, const Bytes& selected, std::size_t rows,
                                          std::size_t columns) const = 0;
  // Null for a kind whose blocks cannot be added up, and so can only be replicated.
  [[nodiscard]] virtual const Combiner* combiner() const = 0;
};

// Writes a block's first rows as dense entries of `precision`, each row times its factor.
void expand_rows(const BlockFormat& format, const Bytes& block, std::span<const double> factors, Precision precision,
                 std::span<std::byte> out);

}  // namespace prorata
