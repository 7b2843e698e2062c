#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace prorata {

// A systematic erasure code over the reals. A stripe has k data blocks D_j in slots 0 to k-1, then r parity blocks
//
//     P_s = sum over j < k of coefficient(s, j) * D_j,
//
// and any k of them give back the data. With k = 2 and r = 1, P = D_0 + D_1, so a lost D_0 X is P X - D_1 X.
struct Code {
  static constexpr std::size_t data_max = 8;
  static constexpr std::size_t parity_max = 3;

  std::size_t k = 1;
  std::size_t r = 0;
  bool is_integer = false;  // then the coefficients are whole numbers, whose sizes add up to 128 at most in each row

  [[nodiscard]] std::size_t slots() const { return k + r; }

  [[nodiscard]] double coefficient(SlotId slot, SlotId data) const;

  // The sum of the sizes of a slot's coefficients, which bounds the norm of its scaled rows.
  [[nodiscard]] double size_of(SlotId slot) const;
  // Bounds DecodingRow::amplification for every pattern of losses.
  [[nodiscard]] double amplification() const;

  bool operator==(const Code&) const = default;
};

// One lost data slot, as a weighted sum of the k slots at hand.
struct DecodingRow {
  SlotId slot = 0;
  std::vector<double> weights;

  // The worst-case rounding error of the rebuilt block, relative to that of a block computed directly.
  double amplification = 1;
};

// One DecodingRow for each data slot that is not among the k slots `at_hand`.
std::vector<DecodingRow> decoding_rows(const Code& code, std::span<const SlotId> at_hand);

}  // namespace prorata
