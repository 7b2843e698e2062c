#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "topology/digraph.hpp"

namespace prorata {

enum class OverlayKind : std::uint8_t {
  exponential,  // i sends to i + 2^j (mod n); `auto` in the cluster file
  ring,
  complete,
  custom,  // every node lists its `sends_to`
};

struct Overlay {
  OverlayKind kind = OverlayKind::exponential;
  Digraph links;
};

// `kind` is not custom.
Overlay generate_overlay(OverlayKind kind, std::size_t nodes);

// The links among the present nodes, renumbered in order. A generated overlay is generated again, which
// keeps its degree low however many are absent; a custom one is routed around them.
Digraph links_among(const Overlay& overlay, const std::vector<bool>& present);

}  // namespace prorata
