#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "topology/overlay.hpp"

namespace prorata {

// Where a node is, and whose key must answer there.
struct Contact {
  std::string name;
  std::string address;

  auto operator<=>(const Contact&) const = default;
};

struct Member {
  std::string name;
  std::string address;
  std::uint64_t incarnation = 0;  // drawn afresh at each process start; 0 where no process is meant

  [[nodiscard]] Contact contact() const { return {.name = name, .address = address}; }
  bool operator==(const Member&) const = default;
};

struct ViewId {
  std::uint64_t epoch = 0;
  std::uint64_t author = 0;  // the incarnation that announced it

  auto operator<=>(const ViewId&) const = default;
};

// Who takes part in consensus, and over which links. An id always stands for the same view.
struct View {
  ViewId id;
  std::vector<Member> members;
  Digraph links;  // strongly connected

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name, std::uint64_t incarnation) const;
};

// The nodes and links that one agent's cluster file lists.
struct Roster {
  std::vector<Member> nodes;
  Overlay overlay;

  [[nodiscard]] std::uint64_t digest_of_names() const;  // whatever their order
};

// The view of `present`, in the roster's order. Members that the roster lacks come last.
View make_view(ViewId id, const Roster& roster, std::vector<Member> present);

}  // namespace prorata
