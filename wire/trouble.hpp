#pragma once

#include <cstdint>

namespace prorata {

// Why a node cannot be talked to, as far as the remedy differs.
enum class Trouble : std::uint8_t {
  unreachable,
  keys,
  stranger,  // it is another node, of another cluster, or speaks another version of the protocol
};

}  // namespace prorata
