#include "compute/kernels/strips.hpp"

#include <cstring>

namespace prorata {
namespace {

void copy(const std::byte* from, std::size_t size, std::byte* to) {
  if (size == Strips::strip_bytes) {
    std::memcpy(to, from, Strips::strip_bytes);  // which the compiler inlines
  } else {
    std::memcpy(to, from, size);
  }
}

// Calls `action` with the place in the range, the place among the strips and the size of each run that they share.
void for_each_run(const Strips& strips, std::size_t offset, std::size_t size, auto action) {
  std::size_t row = offset / strips.row_bytes;
  std::size_t in_row = offset % strips.row_bytes;
  for (std::size_t done = 0; done < size;) {
    const std::size_t strip = in_row / Strips::strip_bytes;
    const std::size_t in_strip = in_row % Strips::strip_bytes;
    const std::size_t run = std::min(strips.width_at(strip) - in_strip, size - done);
    action(done, strips.offset_of(row, strip) + in_strip, run);
    done += run;
    in_row += run;
    if (in_row < strips.row_bytes) continue;
    in_row = 0;
    ++row;
  }
}

}  // namespace

void Strips::pack(std::span<const std::byte> plain, std::size_t offset, std::byte* packed) const {
  for_each_run(*this, offset, plain.size(),
               [&](std::size_t from, std::size_t to, std::size_t size) { copy(&plain[from], size, packed + to); });
}

void Strips::unpack(const std::byte* packed, std::size_t offset, std::span<std::byte> plain) const {
  for_each_run(*this, offset, plain.size(),
               [&](std::size_t to, std::size_t from, std::size_t size) { copy(packed + from, size, &plain[to]); });
}

}  // namespace prorata
