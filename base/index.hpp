#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

namespace prorata {

// A strongly typed index. It converts to a plain number, but is made only explicitly or from an int literal, and
// indices with different tags cannot be compared. So passing a NodeId for a HolderId does not compile.
template <typename Tag>
class Index {
 public:
  constexpr Index() = default;
  template <std::integral Number>
  constexpr explicit(!std::same_as<Number, int>) Index(Number number) : value_(static_cast<std::uint32_t>(number)) {}

  constexpr operator std::uint32_t() const { return value_; }
  constexpr Index& operator++() { return *this = Index(value_ + 1); }

 private:
  std::uint32_t value_ = 0;
};

template <typename Left, typename Right>
  requires(!std::same_as<Left, Right>)
bool operator==(Index<Left>, Index<Right>) = delete;
template <typename Left, typename Right>
  requires(!std::same_as<Left, Right>)
std::strong_ordering operator<=>(Index<Left>, Index<Right>) = delete;

using NodeId = Index<struct NodeTag>;      // a place in the sink's list of nodes
using HolderId = Index<struct HolderTag>;  // a place among the holders of one layout
using StripeId = Index<struct StripeTag>;
using SlotId = Index<struct SlotTag>;    // a place in a stripe: k of data, then r of parity
using BlockId = Index<struct BlockTag>;  // stripe * (k + r) + slot

// A vector that takes only one kind of index.
template <typename Id, typename T>
class IndexedVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;
  IndexedVector() = default;
  template <std::same_as<std::vector<T>> Plain>
  IndexedVector(Plain values) : std::vector<T>(std::move(values)) {}

  decltype(auto) operator[](Id id) { return std::vector<T>::operator[](id); }
  decltype(auto) operator[](Id id) const { return std::vector<T>::operator[](id); }

  [[nodiscard]] std::optional<Id> find(const auto& value) const {
    const auto found = std::find(this->begin(), this->end(), value);
    return found == this->end() ? std::nullopt : std::optional(Id(found - this->begin()));
  }
};

template <typename T>
using ByNode = IndexedVector<NodeId, T>;
template <typename T>
using ByHolder = IndexedVector<HolderId, T>;
template <typename T>
using ByStripe = IndexedVector<StripeId, T>;
template <typename T>
using ByBlock = IndexedVector<BlockId, T>;

}  // namespace prorata
