#pragma once

#include <cstddef>
#include <initializer_list>
#include <limits>

namespace prorata {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr std::size_t divide_up(std::size_t total, std::size_t part) {
  return (total / part) + (total % part == 0 ? 0 : 1);
}

constexpr std::size_t minus_or_zero(std::size_t from, std::size_t taken) { return from > taken ? from - taken : 0; }

// Multiplies untrusted sizes. Saturates at 2^60: far above any memory, yet a sum of a few results cannot overflow.
constexpr std::size_t saturating_product(std::initializer_list<std::size_t> factors) {
  constexpr std::size_t ceiling = std::size_t{1} << 60;
  std::size_t product = 1;
  for (const std::size_t factor : factors) {
    product = factor != 0 && product > ceiling / factor ? ceiling : product * factor;
  }
  return product;
}

constexpr double real(std::size_t count) { return static_cast<double>(count); }

}  // namespace prorata
