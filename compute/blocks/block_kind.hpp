#pragma once

#include <span>

#include "compute/kernels/device.hpp"

namespace prorata {

class BlockKind;
struct Batch;

// The type and shape of a matrix's blocks. Layout, transfer, disk and repair see only a block's size and cost.
struct BlockFormat {
  Precision precision = Precision::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;

  [[nodiscard]] const BlockKind& kind() const;
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] std::size_t entries() const;  // the entries that a product multiplies by each column of X
  bool operator==(const BlockFormat&) const = default;
};

// How blocks are added up into parity, and rebuilt from it. Each function takes any run of whole entries.
class Combiner {
 public:
  virtual ~Combiner() = default;

  [[nodiscard]] virtual std::size_t entry_bytes() const = 0;
  virtual void add(double weight, std::span<const std::byte> entries, double* sums) const = 0;
  virtual void store(const double* values, std::span<std::byte> entries) const = 0;  // rounds to the entry type
};

// One way to hold a block's entries in bytes, such as dense float32. To add a kind, implement this in files of its own,
// and list it in BlockFormat::kind().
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
  // Adds the block's transpose times `y` to `sums`. Both matrices are float64.
  virtual void multiply_transposed(const BlockFormat& format, const Bytes& block, const Matrix& y, const Matrix& sums,
                                   const Device& device) const;

  // Null for a kind whose blocks cannot be added up, and so can only be replicated.
  [[nodiscard]] virtual const Combiner* combiner() const = 0;
};

}  // namespace prorata
