#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "base/numbers.hpp"

// Large buffers, mapped directly so that freeing returns them to the system, and in huge pages because faulting in
// small ones costs more than copying into them.
namespace prorata {

inline constexpr std::size_t mapped_bytes_min = 4 * mebibyte;
inline constexpr std::size_t spare_bytes_max = 256 * mebibyte;

// Takes no memory until it is written.
Bytes map_fresh(std::size_t size);

// A spare one if there is one of about that size.
Bytes map_or_reuse(std::size_t size);

// The kernel clears every fresh page, which is a tenth of the work in a stream of one-shot products. So a process
// may keep this much of what it frees; none at first. Spares give way to a fresh mapping, and so raise no peak.
void keep_spare_mappings(std::size_t bytes);

void discard_whole_pages(void* start, std::size_t size);

}  // namespace prorata
