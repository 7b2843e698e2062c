#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "base/numbers.hpp"

// Large buffers, mapped directly so that freeing returns them to the system, and in huge pages because faulting in
// small ones costs more than copying into them.
namespace prorata {

inline constexpr std::size_t mapped_bytes_min = 4 * mebibyte;
inline constexpr std::size_t spare_bytes_max = 256 * mebibyte;

// A new mapping, which takes no memory until it is written.
Bytes map_fresh(std::size_t size);

// Reuses a spare mapping of about `size` bytes if there is one.
Bytes map_or_reuse(std::size_t size);

// Keeps up to `bytes` of freed mappings for reuse (none by default): clearing fresh pages is a tenth of the work in a
// stream of one-shot products. Spares are unmapped to make room for a fresh mapping, so peak memory does not rise.
void keep_spare_mappings(std::size_t bytes);

void discard_whole_pages(void* start, std::size_t size);

// Asks for huge pages where they fit wholly in the range. They are faster to fill, and to reach in random order.
void prefer_huge_pages(void* start, std::size_t size);

template <typename T>
void reserve_in_huge_pages(std::vector<T>& values, std::size_t count) {
  values.reserve(count);
  prefer_huge_pages(values.data(), count * sizeof(T));
}

}  // namespace prorata
