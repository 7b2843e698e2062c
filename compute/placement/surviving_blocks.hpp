#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "compute/placement/layout.hpp"

namespace prorata {

struct Term {
  BlockId block = 0;
  double weight = 1;

  bool operator==(const Term&) const = default;
};

// What is left of a coded matrix: its layout, and which blocks their holders still have.
struct SurvivingBlocks {
  Layout layout;
  ByBlock<bool> held;

  // How many more holders the matrix could lose; negative if it has lost too many.
  [[nodiscard]] int can_lose() const;
  void lose(HolderId holder);

  // Data block `index` as a weighted sum of held blocks, always in the same order. An empty list means a block of
  // zeros, and nullopt a stripe that has lost too many. With k = 1, the copy on holder `near` is preferred.
  [[nodiscard]] std::optional<std::vector<Term>> terms_of(std::size_t index, std::optional<HolderId> near) const;

  [[nodiscard]] std::size_t data_lost() const;

  // The most, in units of eps, that rebuilding the lost data adds to the error of a scaled row.
  [[nodiscard]] double rebuilding_noise() const;

  // The held block that has the same contents as `block` of the layout `other`, if there is one.
  [[nodiscard]] std::optional<BlockId> twin_of(const Layout& other, BlockId block) const;
};

}  // namespace prorata
