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

  // Further holders that it could lose; negative if it has lost too many.
  [[nodiscard]] int can_lose() const;
  void lose(HolderId holder);

  // The data block of that index as a sum of blocks that are held, always in the same order. No terms stand for
  // zeros, and nothing for a stripe that has lost too much. Of plain copies, `near`'s own is used.
  [[nodiscard]] std::optional<std::vector<Term>> terms_of(std::size_t index, std::optional<HolderId> near) const;

  [[nodiscard]] std::size_t data_lost() const;

  // The most, in units of eps, that rebuilding the lost data adds to the error of a scaled row.
  [[nodiscard]] double rebuilding_noise() const;

  // The block here that `block` of another layout can simply be, if there is one.
  [[nodiscard]] std::optional<BlockId> twin_of(const Layout& other, BlockId block) const;
};

}  // namespace prorata
