#include <algorithm>
#include <utility>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/transposed.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

// The kernel keeps the transpose of the result, so that it runs along A's rows. A *strip* is three vectors of each row.
constexpr std::size_t strip_vectors = 3;
constexpr std::size_t sweep_rows = 8;  // that are read side by side; more would evict each other from the cache
constexpr std::size_t run_rows = 256;  // that are added up before the sums go into float64
constexpr std::size_t panel_sums_bytes = 128 * kibibyte;  // of the strips in hand, which stay in the cache

template <typename Real>
constexpr std::size_t strip_width = strip_vectors * lanes_of<Real>;

// Where strips begin in a row. The last moves back to end with the row, and so may repeat some columns.
struct Strips {
  RowRange numbers;
  std::size_t width = 0;
  std::size_t columns = 0;

  [[nodiscard]] std::size_t start_of(std::size_t index) const {
    return std::min((numbers.first + index) * width, columns - width);
  }
};

// Adds sweep_rows rows, each times its Columns weights, to `totals`: for each strip and column, three vectors. `rows`
// goes on with the next sweep's.
template <typename Entry, typename Real, std::size_t Columns>
HWY_NOINLINE void add_sweep(const std::byte* const* rows, const Strips& strips, const void* weights, void* totals) {
  const hn::ScalableTag<Real> tag;
  Real* total = static_cast<Real*>(totals);
  for (std::size_t strip = 0; strip < strips.numbers.count; ++strip, total += Columns * strip_width<Real>) {
    const std::size_t start = strips.start_of(strip);
    // NOLINTBEGIN(modernize-avoid-c-arrays): a vector type loses its attributes as the argument of std::array
    decltype(hn::Zero(tag)) sums[Columns * strip_vectors];
    decltype(hn::Zero(tag)) a[strip_vectors];
    // NOLINTEND(modernize-avoid-c-arrays)
#pragma GCC unroll 24
    for (std::size_t i = 0; i < Columns * strip_vectors; ++i) sums[i] = hn::Load(tag, total + (i * lanes_of<Real>));
    for (std::size_t row = 0; row < sweep_rows; ++row) {
#pragma GCC unroll 3
      for (std::size_t i = 0; i < strip_vectors; ++i) {
        a[i] = load_as<Real>(reinterpret_cast<const Entry*>(rows[row]) + start + (i * lanes_of<Real>));
        if ((i * lanes_of<Real> * sizeof(Entry)) % 64 == 0)
          __builtin_prefetch(reinterpret_cast<const Entry*>(rows[sweep_rows + row]) + start + (i * lanes_of<Real>), 0,
                             2);
      }
#pragma GCC unroll 8
      for (std::size_t column = 0; column < Columns; ++column) {
        const auto weight = hn::Set(tag, static_cast<const Real*>(weights)[(row * Columns) + column]);
#pragma GCC unroll 3
        for (std::size_t i = 0; i < strip_vectors; ++i)
          sums[(column * strip_vectors) + i] = hn::MulAdd(a[i], weight, sums[(column * strip_vectors) + i]);
      }
    }
#pragma GCC unroll 24
    for (std::size_t i = 0; i < Columns * strip_vectors; ++i) hn::Store(sums[i], tag, total + (i * lanes_of<Real>));
  }
}

using SweepKernel = void (*)(const std::byte* const*, const Strips&, const void*, void*);
using SweepKernels = std::array<SweepKernel, 4>;  // by ColumnTile::kernel

// Lays a run of weights out tile by tile, with zeros for the rows and columns that it lacks.
template <typename Real, typename T>
void pack_weights(Strided<const T> weights, std::span<const ColumnTile> tiles, std::vector<Real>& packed) {
  std::ranges::fill(packed, Real{0});
  for (const ColumnTile& tile : tiles) {
    for (std::size_t row = 0; row < weights.rows; ++row)
      std::copy_n(weights.row(row) + tile.first, std::min(tile.count, weights.columns - tile.first),
                  &packed[(tile.first * run_rows) + (row * tile.count)]);
  }
}

void unpack_totals(const double* totals, const Strips& strips, std::span<const ColumnTile> tiles, double factor,
                   Strided<double> sums) {
  for (const ColumnTile& tile : tiles) {
    for (std::size_t strip = 0; strip < strips.numbers.count; ++strip, totals += tile.count * strips.width) {
      const std::size_t start = strips.start_of(strip);
      for (std::size_t i = ((strips.numbers.first + strip) * strips.width) - start; i < strips.width; ++i) {
        for (std::size_t column = 0; column < std::min(tile.count, sums.columns - tile.first); ++column)
          sums.row(start + i)[tile.first + column] += factor * totals[(column * strips.width) + i];
      }
    }
  }
}

template <typename Real, typename T>
void add_rows(const StoredRows& a, const SweepKernels& kernels, Strided<const T> weights, Strided<double> sums) {
  const std::vector<ColumnTile> tiles = column_tiles(weights.columns);
  const std::size_t strip_sums = (tiles.back().first + tiles.back().count) * strip_width<Real>;
  const std::size_t all_strips = divide_up(a.columns, strip_width<Real>);
  const std::size_t panel_strips =
      divide_up(all_strips, divide_up(all_strips * strip_sums * sizeof(Real), panel_sums_bytes));
  const Bytes recent = Bytes::allocate(panel_strips * strip_sums * sizeof(Real));
  std::vector<Real> packed(run_rows * strip_sums / strip_width<Real>);
  std::vector<const std::byte*> rows;
  std::vector<double> totals;
  std::ranges::fill(recent.span(), std::byte{0});
  for (const RowRange numbers : split({0, all_strips}, panel_strips)) {
    const Strips strips{.numbers = numbers, .width = strip_width<Real>, .columns = a.columns};
    totals.assign(numbers.count * strip_sums, 0);
    for (RowCursor cursor(a); const RowRange run : split({0, weights.rows}, run_rows)) {
      cursor.take(run.count, rows);
      rows.resize(run.count + (2 * sweep_rows), rows.back());  // stand-ins, whose weights are zeros
      pack_weights(weights.part({run, 0, weights.columns}), tiles, packed);
      for (std::size_t row = 0; row < run.count; row += sweep_rows) {
        for (const ColumnTile& tile : tiles)
          kernels.at(tile.kernel)(&rows[row], strips, &packed[(tile.first * run_rows) + (row * tile.count)],
                                  recent.as<Real>() + (tile.first * numbers.count * strips.width));
      }
      Real* const from = recent.as<Real>();
      for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += std::exchange(from[i], Real{0});
    }
    unpack_totals(totals.data(), strips, tiles, a.factor, sums);
  }
}

void add_transposed_product(const StoredRows& a, Precision precision, Strided<const void> weights,
                            Strided<double> sums) {
  SweepKernels kernels{};
  with_types(a.storage, precision, [&]<typename Entry, typename Real> {
    kernels = {add_sweep<Entry, Real, 1>, add_sweep<Entry, Real, 2>, add_sweep<Entry, Real, 4>,
               add_sweep<Entry, Real, tile_columns_max>};
  });
  if (precision == Precision::float64) {
    add_rows<double>(a, kernels, typed<const double>(weights), sums);
  } else if (a.storage == Storage::float64) {
    add_rows<double>(a, kernels, typed<const float>(weights), sums);
  } else {
    add_rows<float>(a, kernels, typed<const float>(weights), sums);
  }
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(add_transposed_product);

std::size_t transposed_columns_min(Precision precision) { return 3 * lanes(precision); }

void add_transposed_product(const StoredRows& a, Precision precision, Strided<const void> weights,
                            Strided<double> sums) {
  invariant(a.columns >= transposed_columns_min(precision));
  HWY_DYNAMIC_DISPATCH(add_transposed_product)(a, precision, weights, sums);
}

}  // namespace prorata::simd
#endif
