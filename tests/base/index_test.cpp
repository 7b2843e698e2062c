#include "base/index.hpp"

#include <doctest/doctest.h>

namespace prorata {

template <typename Vector, typename Id>
concept Subscripts = requires(Vector vector, Id id) { vector[id]; };
template <typename Left, typename Right>
concept Compares =
    requires(Left left, Right right) { left == right; } || requires(Left left, Right right) { left < right; };

static_assert(!std::constructible_from<HolderId, NodeId> && !std::convertible_to<std::size_t, HolderId>);
static_assert(Compares<NodeId, NodeId> && !Compares<NodeId, HolderId>);
static_assert(Subscripts<ByNode<int>, NodeId> && !Subscripts<ByNode<int>, HolderId> &&
              !Subscripts<ByNode<int>, std::size_t>);
static_assert(!std::convertible_to<ByNode<int>, ByHolder<int>>);

TEST_CASE("an indexed vector finds a value under its own kind of index") {
  const ByHolder<NodeId> nodes{4, 2, 7};
  CHECK((nodes.find(NodeId(7)) == HolderId(2)));
  CHECK_FALSE(nodes.find(NodeId(0)));
}

}  // namespace prorata
