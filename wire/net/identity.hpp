#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace prorata {

// An agent's incarnation or a sink's id: random, so that no two processes need to agree on them.
inline std::uint64_t fresh_identity() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1)(entropy);
}

// With keys, the lower half of a sink's id follows from its upper half and the client's public key. Ids are no secret,
// and so an agent can tell, with nothing to remember, that an id is not the sender's own.
inline std::uint64_t bound_to_key(std::uint64_t id, std::string_view public_key) {
  constexpr int half = 32;
  const std::uint64_t upper = id >> half;
  return (upper << half) | (hash_of(std::string(public_key) + std::to_string(upper)) >> half);
}

}  // namespace prorata
