#pragma once

#include "compute/blocks/block_kind.hpp"
#include "compute/placement/layout.hpp"

namespace prorata {

// How the data blocks of a coded matrix hold its scaled entries, as in a BlockFormat.
struct Packing {
  static constexpr int shift_max = 32;

  Storage storage = Storage::float64;
  int shift = 0;

  bool operator==(const Packing&) const = default;
};

// Parity is held in the narrowest type that loses nothing of the products' precision. For integers that is int16,
// because the coefficients of an integer Code add up to 128 at most.
constexpr Storage parity_storage(Storage data, Precision precision) {
  if (is_integer(data)) return Storage::int16;
  return data == Storage::float64 ? data : storage_of(precision);
}

inline RowBytes row_bytes_of(Storage storage, Precision precision, std::size_t columns) {
  return {.data = columns * size_of(storage), .parity = columns * size_of(parity_storage(storage, precision))};
}

// The formats of all blocks of one layout. Copies have the format of the data.
struct BlockFormats {
  BlockFormats(const Layout& layout, Precision precision, Packing packing, std::size_t columns)
      : code(layout.code),
        data{packing.storage, layout.block_rows, columns, packing.shift, layout.sparse_bytes},
        parity(data) {
    if (code.k == 1) return;
    parity.storage = parity_storage(data.storage, precision);
    if (!is_integer(data.storage)) parity.shift = 0;
  }

  [[nodiscard]] const BlockFormat& of(BlockId block) const { return block % code.slots() < code.k ? data : parity; }
  [[nodiscard]] std::size_t bytes_of(std::span<const BlockId> blocks) const {
    const auto of_data =
        static_cast<std::size_t>(std::ranges::count_if(blocks, [&](BlockId block) { return &of(block) == &data; }));
    return saturating_product({of_data, data.bytes()}) + saturating_product({blocks.size() - of_data, parity.bytes()});
  }
  // How many of `blocks`, from the first on, have the same format, and so can go into one Batch.
  [[nodiscard]] std::size_t count_alike(std::span<const BlockId> blocks) const {
    return static_cast<std::size_t>(
        std::ranges::find_if(blocks, [&](BlockId block) { return of(block) != of(blocks.front()); }) - blocks.begin());
  }

  Code code;
  BlockFormat data;
  BlockFormat parity;  // never smaller than `data`
};

}  // namespace prorata
