#include "consensus/view.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace prorata {

std::optional<std::size_t> View::find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Member::name);
  if (found == members.end()) return std::nullopt;
  return static_cast<std::size_t>(found - members.begin());
}

std::optional<std::size_t> View::find(std::string_view name, std::uint64_t incarnation) const {
  const std::optional<std::size_t> index = find(name);
  return index && members[*index].incarnation == incarnation ? index : std::nullopt;
}

std::uint64_t Roster::digest_of_names() const {
  std::uint64_t digest = 0;
  for (const Member& node : nodes) digest ^= hash_of(node.name);
  return digest;
}

View make_view(ViewId id, const Roster& roster, std::vector<Member> present) {
  View view{.id = id, .members = {}, .links = {}};
  std::vector<bool> listed_and_present;
  for (const Member& node : roster.nodes) {
    const auto found = std::ranges::find(present, node.name, &Member::name);
    listed_and_present.push_back(found != present.end());
    if (found == present.end()) continue;
    view.members.push_back(std::move(*found));
    present.erase(found);
  }
  view.links = links_among(roster.overlay, listed_and_present);
  // Cluster files may differ for a while. A link each way keeps the overlay strongly connected.
  for (Member& stranger : present) {
    const std::size_t index = view.members.size();
    view.members.push_back(std::move(stranger));
    view.links.push_back({index - 1});
    view.links[index - 1].push_back(index);
  }
  return view;
}

}  // namespace prorata
