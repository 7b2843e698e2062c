#include "topology/digraph.hpp"

#include <algorithm>
#include <limits>

namespace prorata {
namespace {

constexpr std::size_t unreachable = std::numeric_limits<std::size_t>::max();

// Breadth-first distances along paths whose inner nodes all satisfy `passes`.
template <typename Passes>
std::vector<std::size_t> distances(const Digraph& graph, std::size_t source, Passes passes) {
  std::vector<std::size_t> distance(graph.size(), unreachable);
  std::vector<std::size_t> queue{source};
  distance[source] = 0;
  for (std::size_t head = 0; head < queue.size() && queue.size() < graph.size(); ++head) {
    const std::size_t node = queue[head];
    if (node != source && !passes(node)) continue;
    for (const std::size_t next : graph[node]) {
      if (distance[next] != unreachable) continue;
      distance[next] = distance[node] + 1;
      queue.push_back(next);
    }
  }
  return distance;
}

std::vector<std::size_t> distances(const Digraph& graph, std::size_t source) {
  return distances(graph, source, [](std::size_t) { return true; });
}

std::optional<std::size_t> first_unreachable(const Digraph& graph) {
  const std::vector<std::size_t> distance = distances(graph, 0);
  const auto found = std::ranges::find(distance, unreachable);
  if (found == distance.end()) return std::nullopt;
  return static_cast<std::size_t>(found - distance.begin());
}

}  // namespace

Digraph reversed(const Digraph& graph) {
  Digraph result(graph.size());
  for (std::size_t from = 0; from < graph.size(); ++from) {
    for (const std::size_t to : graph[from]) result[to].push_back(from);
  }
  return result;
}

std::optional<Gap> find_gap(const Digraph& graph) {
  if (graph.empty()) return std::nullopt;
  if (const auto to = first_unreachable(graph)) return Gap{.from = 0, .to = *to};
  if (const auto from = first_unreachable(reversed(graph))) return Gap{.from = *from, .to = 0};
  return std::nullopt;
}

std::size_t eccentricity(const Digraph& graph, std::size_t source) {
  return std::ranges::max(distances(graph, source));
}

std::size_t diameter(const Digraph& graph) {
  std::size_t longest = 0;
  for (std::size_t source = 0; source < graph.size(); ++source) {
    longest = std::max(longest, eccentricity(graph, source));
  }
  return longest;
}

Frontier look_through_absent(const Digraph& graph, const std::vector<bool>& present, std::size_t source) {
  const auto distance = distances(graph, source, [&](std::size_t node) { return !present[node]; });
  Frontier frontier;
  for (std::size_t node = 0; node < graph.size(); ++node) {
    if (node == source || distance[node] == unreachable) continue;
    (present[node] ? frontier.present : frontier.absent).push_back(node);
  }
  return frontier;
}

Digraph route_around(const Digraph& graph, const std::vector<bool>& present) {
  std::vector<std::size_t> renumbered(graph.size());
  Digraph result;
  for (std::size_t node = 0; node < graph.size(); ++node) {
    if (!present[node]) continue;
    renumbered[node] = result.size();
    result.push_back(look_through_absent(graph, present, node).present);
  }
  for (std::vector<std::size_t>& links : result) {
    for (std::size_t& to : links) to = renumbered[to];
  }
  return result;
}

}  // namespace prorata
