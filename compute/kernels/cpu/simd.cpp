#include "compute/kernels/cpu/simd.hpp"

#include <algorithm>
#include <bit>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/storage.hpp"

// Highway includes this file again for each target. The build disables those that add little, or have no fixed width.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of sums, its rows of A and one vector of X must fit the registers: 3 x 4 sums of 16, or 3 x 8 of 32.
constexpr std::size_t tile_columns_max = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 4;
constexpr std::size_t tile_rows = 3;

constexpr std::size_t vector_alignment = 64;
constexpr std::size_t run_steps = 256;    // terms that one lane adds up before the sum goes into float64
constexpr std::size_t group_rows = 1536;  // that share one packing of X

template <typename Real>
constexpr std::size_t lanes_of = hn::MaxLanes(hn::ScalableTag<Real>());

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

// One run of terms of a product. Each step is one vector of every row. If the run is not a whole number of vectors, its
// last step moves back to end with the row, and X has zeros for the terms that it thereby repeats.
struct Terms {
  std::ptrdiff_t first = 0;
  std::ptrdiff_t last_step_at = 0;
  std::size_t steps = 0;
};

// Adds the dot products of tile_rows rows and Columns packed columns to `totals`. `rows` goes on with the next tile's.
template <typename Entry, typename Real, std::size_t Columns>
HWY_NOINLINE void add_tile(const std::byte* const* rows, Terms run, const void* packed, Strided<double> totals) {
  const hn::ScalableTag<Real> tag;
  const Real* x = static_cast<const Real*>(packed);
  // NOLINTBEGIN(modernize-avoid-c-arrays): a vector type loses its attributes as the argument of std::array
  decltype(hn::Zero(tag)) sums[tile_rows][Columns];
  decltype(hn::Zero(tag)) a[tile_rows];
  // NOLINTEND(modernize-avoid-c-arrays)
#pragma GCC unroll 24
  for (std::size_t i = 0; i < tile_rows * Columns; ++i) sums[i / Columns][i % Columns] = hn::Zero(tag);

  for (std::size_t step = 0; step < run.steps; ++step, x += Columns * lanes_of<Real>) {
    const std::ptrdiff_t at =
        std::min(run.first + static_cast<std::ptrdiff_t>(step * lanes_of<Real>), run.last_step_at);
#pragma GCC unroll 3
    for (std::size_t row = 0; row < tile_rows; ++row) {
      a[row] = load_as<Real>(reinterpret_cast<const Entry*>(rows[row]) + at);
      __builtin_prefetch(reinterpret_cast<const Entry*>(rows[tile_rows + row]) + at);
    }
#pragma GCC unroll 8
    for (std::size_t column = 0; column < Columns; ++column) {
      auto factors = hn::Load(tag, x + (column * lanes_of<Real>));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
      asm("" : "+v"(factors.raw));  // or GCC loads it again for each row
#endif
#pragma GCC unroll 3
      for (std::size_t row = 0; row < tile_rows; ++row)
        sums[row][column] = hn::MulAdd(a[row], factors, sums[row][column]);
    }
  }
#pragma GCC unroll 24
  for (std::size_t i = 0; i < tile_rows * Columns; ++i)
    totals.row(i / Columns)[i % Columns] += hn::GetLane(hn::SumOfLanes(tag, sums[i / Columns][i % Columns]));
}

using TileKernel = void (*)(const std::byte* const*, Terms, const void*, Strided<double>);

// Some columns of X that one kernel multiplies at once. Any beyond X's last are zeros.
struct ColumnTile {
  std::size_t first = 0;
  std::size_t count = 0;
  TileKernel kernel = nullptr;
};

std::vector<ColumnTile> column_tiles(Storage storage, Precision sums, std::size_t columns) {
  std::array<TileKernel, 4> kernels{};  // for 1, 2, 4 and 8 columns
  with_types(storage, sums, [&]<typename Entry, typename Real> {
    kernels = {add_tile<Entry, Real, 1>, add_tile<Entry, Real, 2>, add_tile<Entry, Real, 4>,
               add_tile<Entry, Real, tile_columns_max>};
  });
  std::vector<ColumnTile> tiles;
  for (std::size_t done = 0; done < columns; done += tiles.back().count) {
    const std::size_t left = columns - done;  // one column of zeros costs less than a further pass
    const std::size_t count = std::min(std::bit_floor(left + (left > 2 ? 1 : 0)), tile_columns_max);
    tiles.push_back({done, count, kernels.at(static_cast<std::size_t>(std::countr_zero(count)))});
  }
  return tiles;
}

// Lays a run of X's rows out as add_tile() reads them: for each tile and step, one vector of each column.
template <typename Real, typename T>
void pack(Strided<const T> x, const Terms& run, std::span<const ColumnTile> tiles, Real* to) {
  for (const ColumnTile& tile : tiles) {
    const std::size_t present = std::min(tile.count, x.columns - tile.first);
    std::fill_n(to, run.steps * tile.count * lanes_of<Real>, Real{0});
    for (std::size_t step = 0; step < run.steps; ++step, to += tile.count * lanes_of<Real>) {
      const std::size_t first = static_cast<std::size_t>(run.first) + (step * lanes_of<Real>);
      const std::size_t at = std::min(first, static_cast<std::size_t>(run.last_step_at));
      for (std::size_t lane = first - at; lane < lanes_of<Real>; ++lane) {
        const T* values = x.row(at + lane) + tile.first;
        for (std::size_t column = 0; column < present; ++column) to[(column * lanes_of<Real>)+lane] = values[column];
      }
    }
  }
}

template <typename Real, typename T>
void multiply_rows(const StoredRows& a, std::span<const ColumnTile> tiles, Strided<const T> x, Strided<T> c) {
  const std::size_t width = tiles.back().first + tiles.back().count;
  const Bytes packed = Bytes::allocate((run_steps * lanes_of<Real> * width * sizeof(Real)) + vector_alignment);
  void* place = packed.data();
  std::size_t room = packed.size();
  Real* x_packed = static_cast<Real*>(std::align(vector_alignment, 1, place, room));
  std::vector<const std::byte*> rows;
  std::vector<double> totals;
  auto next = a.runs.begin();
  for (std::size_t taken = 0; const RowRange group : split({0, c.rows}, group_rows)) {
    for (rows.clear(); rows.size() < group.count; ++taken) {
      if (taken == next->rows) std::tie(next, taken) = std::pair(next + 1, 0);
      rows.push_back(next->start + (taken * next->stride));
    }
    // The last row stands in for those that the last tile lacks, and for the tile after that.
    rows.resize(group.count + (2 * tile_rows), rows.back());
    totals.assign((group.count + tile_rows) * width, 0);
    for (const RowRange terms : split({0, a.columns}, run_steps * lanes_of<Real>)) {
      const Terms run{.first = static_cast<std::ptrdiff_t>(terms.first),
                      .last_step_at = static_cast<std::ptrdiff_t>(a.columns - lanes_of<Real>),
                      .steps = divide_up(terms.count, lanes_of<Real>)};
      if (group.first == 0 || terms.count < a.columns) pack(x, run, tiles, x_packed);
      for (std::size_t row = 0; row < group.count; row += tile_rows) {
        for (const ColumnTile& tile : tiles)
          tile.kernel(&rows[row], run, x_packed + (tile.first * run.steps * lanes_of<Real>),
                      {&totals[(row * width) + tile.first], tile_rows, width});
      }
    }
    for (std::size_t row = 0; row < group.count; ++row) {
      for (std::size_t column = 0; column < c.columns; ++column)
        c.row(group.first + row)[column] = static_cast<T>(a.factor * totals[(row * width) + column]);
    }
  }
}

template <typename T, typename Void>
Strided<T> typed(Strided<Void> matrix) {
  return {static_cast<T*>(matrix.data), matrix.rows, matrix.columns, matrix.stride};
}

void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  const std::vector<ColumnTile> tiles = column_tiles(a.storage, sums, x.columns);
  if (precision == Precision::float64) {
    multiply_rows<double>(a, tiles, typed<const double>(x), typed<double>(c));
  } else if (sums == Precision::float64) {
    multiply_rows<double>(a, tiles, typed<const float>(x), typed<float>(c));
  } else {
    multiply_rows<float>(a, tiles, typed<const float>(x), typed<float>(c));
  }
}

// T is the type of `to`, and Real the same, unless the entries are doubles.
template <typename Entry, typename Real, typename T>
void widen_entries(const Entry* from, std::size_t count, double factor, T* to) {
  const hn::ScalableTag<Real> tag;
  const auto convert = [&](const Entry* entries, T* out) HWY_ATTR {
    const auto values = hn::Mul(load_as<Real>(entries), hn::Set(tag, static_cast<Real>(factor)));
    if constexpr (std::is_same_v<T, Real>) {
      hn::StoreU(values, tag, out);
    } else {
      const hn::Rebind<T, decltype(tag)> narrow;
      hn::StoreU(hn::DemoteTo(narrow, values), narrow, out);
    }
  };
  if (count >= lanes_of<Real>) {
    for (std::size_t done = 0; done + lanes_of<Real> < count; done += lanes_of<Real>) convert(from + done, to + done);
    convert(from + count - lanes_of<Real>, to + count - lanes_of<Real>);
    return;
  }
  std::array<Entry, lanes_of<Real>> few{};
  std::array<T, lanes_of<Real>> converted{};
  std::copy_n(from, count, few.begin());
  convert(few.data(), converted.data());
  std::copy_n(converted.begin(), count, to);
}

template <typename Entry, typename Real, typename T>
void widen_rows(const StoredRows& a, std::size_t first, Strided<T> out) {
  for (std::size_t done = 0; const RowRun& run : a.runs) {
    const bool has_no_gaps = run.stride == out.columns * sizeof(Entry) && out.stride == out.columns;
    const std::size_t at_once = has_no_gaps ? run.rows : 1;
    for (std::size_t row = 0; row < run.rows; row += at_once, done += at_once)
      widen_entries<Entry, Real>(reinterpret_cast<const Entry*>(run.start + (row * run.stride)) + first,
                                 at_once * out.columns, a.factor, out.row(done));
  }
}

void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out) {
  if (a.storage == Storage::float64 && precision == Precision::float32) {
    widen_rows<double, double>(a, first, typed<float>(out));
    return;
  }
  with_types(a.storage, precision,
             [&]<typename Entry, typename Real> { widen_rows<Entry, Real>(a, first, typed<Real>(out)); });
}

std::size_t lanes(Precision precision) { return precision == Precision::float64 ? lanes_of<double> : lanes_of<float>; }

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(thin_product);
HWY_EXPORT(widen);
HWY_EXPORT(lanes);
HWY_EXPORT(target_name);

bool is_thin(const StoredRows& a, Precision precision, Precision sums, std::size_t columns) {
  const bool is_native = a.storage == storage_of(precision);
  // BLAS's product with a vector packs nothing either. It is as fast, unless its float32 terms must be cut into runs.
  if (is_native && columns == 1 && (precision == Precision::float64 || a.columns <= float32_run)) return false;
  // A tile ends by adding up its lanes, which a short row does not repay.
  if (lanes(sums) == 1 || a.columns < 8 * lanes(sums)) return false;
  if (sums != precision) return columns <= 16;
  return columns <= (is_native ? 32 : 48);
}

void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  invariant(a.columns >= lanes(sums) && size_of(sums) >= std::max(size_of(precision), size_of(a.storage)));
  HWY_DYNAMIC_DISPATCH(thin_product)(a, precision, sums, x, c);
}

void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out) {
  HWY_DYNAMIC_DISPATCH(widen)(a, first, precision, out);
}

std::size_t lanes(Precision precision) { return HWY_DYNAMIC_DISPATCH(lanes)(precision); }

void for_each_target(const std::function<void()>& action) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    action();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace prorata::simd

std::string prorata::simd_target_name() {
  using namespace simd;  // for Highway's macro
  const std::string name = HWY_DYNAMIC_DISPATCH(target_name)();
  if (name == "AVX3") return "AVX-512";
  if (name == "Neon") return "NEON";
  return name == "AVX2" || name == "NEON" ? name : "portable";
}
#endif
