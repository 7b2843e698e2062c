#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace prorata {

// The order in which the kernel for a wide X reads that X: slab after slab of rows, within a slab strip after strip of
// columns, and within a strip row after row. Only the last slab is lower and only the last strip narrower, so X takes
// no more room this way.
//
// BLAS packs X into such an order on every call, which for a slow agent's short batches takes a fifth of the time. An
// agent instead puts each piece of X in its place as it arrives, which is a copy that it has to make anyway.
struct Strips {
  static constexpr std::size_t slab_rows = 192;
  static constexpr std::size_t strip_bytes = 256;

  std::size_t rows = 0;
  std::size_t row_bytes = 0;

  [[nodiscard]] std::size_t width_at(std::size_t strip) const {
    return std::min(strip_bytes, row_bytes - (strip * strip_bytes));
  }
  [[nodiscard]] std::size_t offset_of(std::size_t row, std::size_t strip) const {
    const std::size_t slab_start = row - (row % slab_rows);
    return (slab_start * row_bytes) + (strip * strip_bytes * std::min(slab_rows, rows - slab_start)) +
           ((row - slab_start) * width_at(strip));
  }

  // `plain` is the bytes of the row-major X from `offset` on, and `packed` all of X in strips.
  void pack(std::span<const std::byte> plain, std::size_t offset, std::byte* packed) const;
  void unpack(const std::byte* packed, std::size_t offset, std::span<std::byte> plain) const;
};

}  // namespace prorata
