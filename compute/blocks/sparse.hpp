#pragma once

#include "compute/blocks/block_kind.hpp"

namespace prorata {

// Blocks of compressed sparse rows, in any storage type. The sum of two has the entries of both, so they get copies
// and no parity.
const BlockKind& sparse_blocks();

// The three arrays of a sparse block, whose places follow from its format alone:
//
//     | values | up to 11 spare bytes | columns, 32 bits each | where each row's entries end, 32 bits each |
//
// There is room for as many entries as fit beside the rows, and what they leave free is zeros.
struct SparseBlock {
  static constexpr std::size_t bytes_max = std::size_t{1} << 20;  // so that any rows of a block fit one message
  static constexpr std::size_t alignment = sizeof(double);        // of a block's size
  static constexpr std::size_t index_bytes = sizeof(std::uint32_t);

  static constexpr std::size_t entry_bytes(Storage storage) { return size_of(storage) + index_bytes; }
  // The size of the smallest block that has room for that much.
  static std::size_t bytes_for(Storage storage, std::size_t rows, std::size_t entries);

  // `block` must have room for the format's rows.
  SparseBlock(const BlockFormat& format, std::span<std::byte> block);

  [[nodiscard]] Range entries_in(RowRange rows) const;
  [[nodiscard]] SparseRun run(RowRange rows) const;

  BlockFormat format;
  std::byte* values;
  std::span<std::uint32_t> columns;
  std::span<std::uint32_t> ends;
};

}  // namespace prorata
