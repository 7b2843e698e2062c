#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace prorata {

// A systematic erasure code over the reals. Slots 0 to k-1 of a stripe hold data, the next r parity,
// and any k of them give back the data.
struct Code {
  static constexpr std::size_t data_max = 8;
  static constexpr std::size_t parity_max = 3;

  std::size_t k = 1;
  std::size_t r = 0;

  [[nodiscard]] std::size_t slots() const { return k + r; }

  // How much of the data in slot `data` goes into the block in `slot`.
  [[nodiscard]] double coefficient(SlotId slot, SlotId data) const;

  bool operator==(const Code&) const = default;
};

// One lost data slot, as a weighted sum of the k slots at hand.
struct DecodingRow {
  SlotId slot = 0;
  std::vector<double> weights;

  // Its rounding error, at worst, over that of a block computed directly.
  double amplification = 1;
};

// The recipes for the data slots that are not among the k slots `at_hand`.
std::vector<DecodingRow> decoding_rows(const Code& code, std::span<const SlotId> at_hand);

}  // namespace prorata
