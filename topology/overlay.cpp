#include "topology/overlay.hpp"

#include <algorithm>

#include "base/invariant.hpp"

namespace prorata {

Overlay generate_overlay(OverlayKind kind, std::size_t nodes) {
  invariant(kind != OverlayKind::custom);
  const std::size_t steps_below = kind == OverlayKind::ring ? std::min<std::size_t>(2, nodes) : nodes;
  Digraph links(nodes);
  for (std::size_t step = 1; step < steps_below; step += kind == OverlayKind::exponential ? step : 1) {
    for (std::size_t node = 0; node < nodes; ++node) links[node].push_back((node + step) % nodes);
  }
  return {.kind = kind, .links = std::move(links)};
}

Digraph links_among(const Overlay& overlay, const std::vector<bool>& present) {
  if (overlay.kind == OverlayKind::custom) return route_around(overlay.links, present);
  return generate_overlay(overlay.kind, static_cast<std::size_t>(std::ranges::count(present, true))).links;
}

}  // namespace prorata
