#pragma once

#include <compare>
#include <cstdint>

namespace prorata {

// Orders jobs, and the versions of a stored name, the same way everywhere.
struct Stamp {
  std::uint64_t time = 0;  // logical
  std::uint64_t sink = 0;

  auto operator<=>(const Stamp&) const = default;
};

}  // namespace prorata
