// What the kernels share. Highway compiles each of their files once for every instruction set, so this header is
// included that many times, and its guard flips with each. The build disables the sets that add little.
#if defined(PRORATA_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PRORATA_VECTORS_INL
#undef PRORATA_VECTORS_INL
#else
#define PRORATA_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <bit>

#include "compute/kernels/device.hpp"
#include "compute/kernels/storage.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of sums, three vectors of A and one of X must fit the registers: 3 x 4 sums of 16, or 3 x 8 of 32.
constexpr std::size_t tile_columns_max = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 4;

constexpr std::size_t run_steps = 256;  // terms that one lane adds up before the sum goes into float64

template <typename Real>
constexpr std::size_t lanes_of = HWY_LANES(Real);  // exact, since none of our targets has scalable vectors

template <typename Real, typename Entry>
HWY_INLINE auto load_as(const Entry* from) {
  const hn::ScalableTag<Real> tag;
  const auto entries = hn::LoadU(hn::Rebind<Entry, decltype(tag)>(), from);
  if constexpr (std::is_same_v<Entry, Real>) {
    return entries;
  } else if constexpr (std::is_integral_v<Entry>) {
    const auto whole = hn::PromoteTo(hn::Rebind<std::int32_t, decltype(tag)>(), entries);
    if constexpr (std::is_same_v<Real, float>) {
      return hn::ConvertTo(tag, whole);
    } else {
      return hn::PromoteTo(tag, whole);
    }
  } else if constexpr (2 * sizeof(Entry) == sizeof(Real)) {
    return hn::PromoteTo(tag, entries);
  } else {
    return hn::PromoteTo(tag, hn::PromoteTo(hn::Rebind<float, decltype(tag)>(), entries));
  }
}

// Calls `action` with the entry type and with Real. Rows of doubles go only with a Real of double.
template <typename Action>
void with_types(Storage storage, Precision real, Action action) {
  with_element_type(real, [&]<typename Real> {
    switch (storage) {
      case Storage::float64: return action.template operator()<double, double>();
      case Storage::float32: return action.template operator()<float, Real>();
      case Storage::float16: return action.template operator()<hwy::float16_t, Real>();
      case Storage::int8: return action.template operator()<std::int8_t, Real>();
      case Storage::uint8: return action.template operator()<std::uint8_t, Real>();
      case Storage::int16: return action.template operator()<std::int16_t, Real>();
    }
  });
}

// Calls `action` with the type of the sums and that of the operands, which is no wider.
template <typename Action>
void with_sum_types(Precision precision, Precision sums, Action action) {
  if (precision == Precision::float64) return action.template operator()<double, double>();
  if (sums == Precision::float64) return action.template operator()<double, float>();
  return action.template operator()<float, float>();
}

template <typename T, typename Void>
Strided<T> typed(Strided<Void> matrix) {
  return {static_cast<T*>(matrix.data), matrix.rows, matrix.columns, matrix.stride};
}

// Some columns of X that one kernel multiplies at once. Any beyond X's last are zeros.
struct ColumnTile {
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t kernel = 0;  // 0 to 3, for 1, 2, 4 and 8 columns
};

inline std::vector<ColumnTile> column_tiles(std::size_t columns) {
  std::vector<ColumnTile> tiles;
  for (std::size_t done = 0; done < columns; done += tiles.back().count) {
    const std::size_t left = columns - done;  // one column of zeros costs less than a further pass
    const std::size_t count = std::min(std::bit_floor(left + (left > 2 ? 1 : 0)), tile_columns_max);
    tiles.push_back({done, count, static_cast<std::size_t>(std::countr_zero(count))});
  }
  return tiles;
}

}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
