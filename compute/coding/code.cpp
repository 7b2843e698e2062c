#include "compute/coding/code.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <array>

#include "base/invariant.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

// Parity coefficients in 64ths, so that both precisions hold them exactly. Reed-Solomon coefficients are hopelessly
// ill-conditioned over the reals; these come from simulated annealing on the worst amplification over all erasure
// patterns at k = 8. A smaller k uses the first columns, which makes k = 1 plain copies.
using Row = std::array<int, Code::data_max>;
constexpr std::array<Row, 2> double_parity{{
    {64, -67, 34, 139, -36, 99, 119, 115},
    {64, 71, -98, 26, -92, 46, -25, -60},
}};
constexpr std::array<Row, 3> triple_parity{{
    {64, -68, -18, -235, -78, 65, -50, 32},
    {64, -44, -58, 14, 16, -57, -74, -55},
    {64, 24, -79, 38, -53, -41, -12, 55},
}};

// For integer storage, after a first row of ones. The worst amplification is 66 with r = 2, and 127 with r = 3.
constexpr std::array<Row, 1> double_integer_parity{{{-5, 2, -2, 7, 4, 10, -9, 14}}};
constexpr std::array<Row, 2> triple_integer_parity{{{-14, 6, 3, -4, -1, -9, -3, 8}, {7, 10, -5, 3, 12, -3, -8, 1}}};

using Square = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor, Code::data_max, Code::data_max>;

}  // namespace

double Code::coefficient(SlotId slot, SlotId data) const {
  if (slot < k) return slot == data ? 1 : 0;
  if (r == 1 || k == 1 || (is_integer && slot == k)) return 1;
  if (is_integer) return (r == 2 ? double_integer_parity.at(0) : triple_integer_parity.at(slot - k - 1)).at(data);
  return (r == 2 ? double_parity.at(slot - k) : triple_parity.at(slot - k)).at(data) / 64.0;
}

double Code::size_of(SlotId slot) const {
  double size = 0;
  for (SlotId data = 0; data < k; ++data) size += std::abs(coefficient(slot, data));
  return size;
}

double Code::amplification() const {
  if (k == 1 || r <= 1) return real((2 * k) - 1);
  return is_integer ? 128 : 72;
}

std::vector<DecodingRow> decoding_rows(const Code& code, std::span<const SlotId> at_hand) {
  invariant(at_hand.size() == code.k);
  if (std::ranges::max(at_hand) < code.k) return {};
  const auto k = static_cast<Eigen::Index>(code.k);
  const Square generator = Square::NullaryExpr(k, k, [&](Eigen::Index row, Eigen::Index column) {
    return code.coefficient(at_hand[static_cast<std::size_t>(row)], SlotId(column));
  });
  const Square inverse = generator.partialPivLu().inverse();
  std::vector<DecodingRow> decodings;
  for (SlotId slot = 0; slot < code.k; ++slot) {
    if (std::ranges::count(at_hand, slot) > 0) continue;
    const auto weights = inverse.row(static_cast<Eigen::Index>(slot));
    // A block's own error grows with its size, which is at most the sum of its coefficients.
    decodings.push_back({.slot = slot,
                         .weights = {weights.begin(), weights.end()},
                         .amplification = weights.cwiseAbs().dot(generator.cwiseAbs().rowwise().sum())});
  }
  return decodings;
}

}  // namespace prorata
