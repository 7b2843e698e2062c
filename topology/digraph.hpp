#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace prorata {

// For each node, the nodes that it sends to. No node lists itself, or another twice.
using Digraph = std::vector<std::vector<std::size_t>>;

Digraph reversed(const Digraph& graph);

struct Gap {
  std::size_t from;
  std::size_t to;
};

// A pair with no path from one to the other; none if the graph is strongly connected.
std::optional<Gap> find_gap(const Digraph& graph);

// The longest of all shortest paths in a strongly connected graph.
std::size_t diameter(const Digraph& graph);
std::size_t eccentricity(const Digraph& graph, std::size_t source);  // the longest shortest path from `source`

// The nodes that a source reaches directly or through absent nodes alone, split by whether they are present.
struct Frontier {
  std::vector<std::size_t> absent;
  std::vector<std::size_t> present;
};
Frontier look_through_absent(const Digraph& graph, const std::vector<bool>& present, std::size_t source);

// The graph of the present nodes, renumbered in order, in which the in-neighbours of an absent node adopt its
// out-neighbours. A strongly connected graph stays strongly connected.
Digraph route_around(const Digraph& graph, const std::vector<bool>& present);

}  // namespace prorata
