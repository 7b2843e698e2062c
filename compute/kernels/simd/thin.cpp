#include <algorithm>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/thin.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

constexpr std::size_t tile_rows = 3;
constexpr std::size_t group_rows = 1536;  // that share one packing of X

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

using TileKernels = std::array<TileKernel, 4>;  // by ColumnTile::kernel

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
void multiply_rows(const StoredRows& a, const TileKernels& kernels, Strided<const T> x, Strided<T> c) {
  const std::vector<ColumnTile> tiles = column_tiles(x.columns);
  const std::size_t width = tiles.back().first + tiles.back().count;
  const Bytes packed = Bytes::allocate(run_steps * lanes_of<Real> * width * sizeof(Real));
  Real* x_packed = packed.as<Real>();
  std::vector<const std::byte*> rows;
  std::vector<double> totals;
  for (RowCursor cursor(a); const RowRange group : split({0, c.rows}, group_rows)) {
    cursor.take(group.count, rows);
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
          kernels.at(tile.kernel)(&rows[row], run, x_packed + (tile.first * run.steps * lanes_of<Real>),
                                  {&totals[(row * width) + tile.first], tile_rows, width});
      }
    }
    for (std::size_t row = 0; row < group.count; ++row) {
      for (std::size_t column = 0; column < c.columns; ++column)
        c.row(group.first + row)[column] = static_cast<T>(a.factor * totals[(row * width) + column]);
    }
  }
}

void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  TileKernels kernels{};
  with_types(a.storage, sums, [&]<typename Entry, typename Real> {
    kernels = {add_tile<Entry, Real, 1>, add_tile<Entry, Real, 2>, add_tile<Entry, Real, 4>,
               add_tile<Entry, Real, tile_columns_max>};
  });
  with_sum_types(precision, sums,
                 [&]<typename Real, typename T> { multiply_rows<Real>(a, kernels, typed<const T>(x), typed<T>(c)); });
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(thin_product);

bool is_thin(const StoredRows& a, Precision precision, Precision sums, std::size_t columns) {
  const bool is_native = a.storage == storage_of(precision);
  // A row ends by adding up its lanes, which a short one does not repay. For a vector, converting costs more than that.
  const std::size_t steps_min = columns == 1 && !is_native ? 2 : 8;
  if (lanes(sums) == 1 || a.columns < steps_min * lanes(sums)) return false;
  if (sums != precision) return columns <= 16;
  const bool has_wide_vectors = lanes(Precision::float32) >= 16;
  const std::size_t if_converted = has_wide_vectors ? 64 : 48;
  return columns <= (is_native ? 32 : if_converted);
}

void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  invariant(a.columns >= lanes(sums) && size_of(sums) >= std::max(size_of(precision), size_of(a.storage)));
  HWY_DYNAMIC_DISPATCH(thin_product)(a, precision, sums, x, c);
}

}  // namespace prorata::simd

#endif
