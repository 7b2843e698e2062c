#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "base/numbers.hpp"

namespace prorata {

// Interpolates between neighbours, as NumPy and R do by default. `sorted` is not empty.
inline double quantile(std::span<const double> sorted, double fraction) {
  const double place = fraction * real(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - real(below));
}

// Tukey's fence: a value that is further than this outside the quartiles is an outlier.
constexpr double outlier_reach(double q1, double q3) { return 1.5 * (q3 - q1); }

}  // namespace prorata
