#pragma once

#include <cstdint>
#include <random>

namespace prorata {

// An agent's incarnation or a sink's id: random, so that no two processes need to agree on them.
inline std::uint64_t fresh_identity() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1)(entropy);
}

}  // namespace prorata
