#pragma once

#include <cstddef>

#include "base/numbers.hpp"

// Ceilings that more than one layer must know. docs/limits.md says what happens at each.
namespace prorata::limits {

inline constexpr std::size_t nodes = 1024;
inline constexpr std::size_t threads = 64;  // Debian's OpenBLAS has buffers for no more callers
inline constexpr std::size_t name_bytes = 200;
inline constexpr std::size_t dimension = (std::size_t{1} << 31) - 1;  // BLAS indices are 32-bit
inline constexpr std::size_t blocks = std::size_t{1} << 18;
inline constexpr std::size_t frame_bytes = 16 * mebibyte;
inline constexpr std::size_t step_bytes =
    4 * mebibyte;                                 // that an agent copies or hashes before it looks at its messages
inline constexpr std::size_t connections = 8192;  // counted as an agent's open descriptors
inline constexpr std::size_t stored_names = 1024;
inline constexpr std::size_t catalog_names = 4 * stored_names;  // both sides of a partition may store stored_names
inline constexpr std::size_t segments = 1024;                   // of one matrix
inline constexpr std::size_t special_entries = std::size_t{1} << 24;

}  // namespace prorata::limits
