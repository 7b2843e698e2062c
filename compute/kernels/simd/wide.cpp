#include <unistd.h>

#include <algorithm>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/wide.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

// The loops are those of Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication": a tile of sums
// stays in the registers, its rows of A in the first cache, and some strips of one slab of X in the second.
constexpr std::size_t wide_rows = 6;
constexpr std::size_t wide_vectors = tile_columns_max / 2;
constexpr std::size_t wide_group_rows = 256 * wide_rows;  // whose results stay in the last cache from slab to slab
constexpr std::size_t line_bytes = 64;

// c = a x or c += a x, for wide_rows rows of `a` that are slab_rows apart, and Vectors vectors of a strip's rows.
template <typename Real, std::size_t Vectors>
HWY_NOINLINE void multiply_tile(const Real* a, const Real* x, std::size_t terms, Real* c, std::size_t c_stride,
                                bool adds) {
  constexpr std::size_t lanes = lanes_of<Real>;
  constexpr std::size_t x_stride = Strips::strip_bytes / sizeof(Real);
  constexpr std::size_t rows_ahead = 6;
  const hn::ScalableTag<Real> tag;
  // NOLINTBEGIN(modernize-avoid-c-arrays): a vector type loses its attributes as the argument of std::array
  decltype(hn::Zero(tag)) sums[wide_rows][Vectors];
  decltype(hn::Zero(tag)) factors[Vectors];
  // NOLINTEND(modernize-avoid-c-arrays)
#pragma GCC unroll 24
  for (std::size_t i = 0; i < wide_rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = hn::Zero(tag);
    __builtin_prefetch(c + (i / Vectors * c_stride) + (i % Vectors * lanes), 1, 2);
  }
#pragma GCC unroll 4
  for (std::size_t term = 0; term < terms; ++term, x += x_stride) {
#pragma GCC unroll 4
    for (std::size_t vector = 0; vector < Vectors; ++vector) {
      factors[vector] = hn::LoadU(tag, x + (vector * lanes));
      if (vector * lanes * sizeof(Real) % line_bytes == 0)
        __builtin_prefetch(x + (rows_ahead * x_stride) + (vector * lanes));
    }
#pragma GCC unroll 6
    for (std::size_t row = 0; row < wide_rows; ++row) {
      const auto entry = hn::Set(tag, a[(row * Strips::slab_rows) + term]);
#pragma GCC unroll 4
      for (std::size_t vector = 0; vector < Vectors; ++vector)
        sums[row][vector] = hn::MulAdd(entry, factors[vector], sums[row][vector]);
    }
  }
#pragma GCC unroll 24
  for (std::size_t i = 0; i < wide_rows * Vectors; ++i) {
    Real* to = c + (i / Vectors * c_stride) + (i % Vectors * lanes);
    const auto sum = sums[i / Vectors][i % Vectors];
    hn::StoreU(adds ? hn::Add(sum, hn::LoadU(tag, to)) : sum, tag, to);
  }
}

// The same for a tile at the edge of `c`, which is computed whole and copied in part.
template <typename Real>
void multiply_edge_tile(const Real* a, const Real* x, std::size_t terms, Strided<Real> c, bool adds) {
  constexpr std::size_t width = wide_vectors * lanes_of<Real>;
  constexpr std::array kernels{multiply_tile<Real, 1>, multiply_tile<Real, 2>,
                               multiply_tile<Real, std::min<std::size_t>(3, wide_vectors)>,
                               multiply_tile<Real, wide_vectors>};
  std::array<Real, wide_rows * width> tile{};
  kernels.at((c.columns - 1) / lanes_of<Real>)(a, x, terms, tile.data(), width, false);
  for (std::size_t row = 0; row < c.rows; ++row) {
    for (std::size_t column = 0; column < c.columns; ++column)
      c.row(row)[column] = tile[(row * width) + column] + (adds ? c.row(row)[column] : 0);
  }
}

// Multiplies some rows of A by some consecutive strips, one slab at a time.
template <typename Real>
class SlabKernel {
 public:
  static constexpr std::size_t strip_columns = Strips::strip_bytes / sizeof(Real);

  SlabKernel(const StoredRows& a, StripedX x) : a_(a), x_(x) {}

  // `c` begins at the first column of `first_strip`, and has a row for each of `rows`.
  void multiply(std::span<const RowRun> rows, RowRange terms, std::size_t first_strip, Strided<Real> c, bool adds) {
    constexpr std::size_t width = wide_vectors * lanes_of<Real>;
    find_strips(terms, {first_strip, divide_up(c.columns, strip_columns)});
    const std::size_t tiles = divide_up(c.columns, width);
    const std::size_t lines_in_row = divide_up(terms.count * size_of(a_.storage), line_bytes);
    const std::size_t lines_for_tile = divide_up(wide_rows * lines_in_row, tiles);
    for (std::size_t row = 0; row < c.rows; row += wide_rows) {
      const std::size_t height = std::min(wide_rows, c.rows - row);
      simd::widen({a_.storage, rows.subspan(row, height), a_.columns, a_.factor}, terms.first,
                  std::is_same_v<Real, float> ? Precision::float32 : Precision::float64,
                  {entries_.data(), height, terms.count, Strips::slab_rows});
      // The next rows are fetched from memory a few lines at a time, while these are multiplied.
      std::size_t next_row = row + height;
      std::size_t next_line = 0;
      const std::size_t next_end = std::min(next_row + wide_rows, c.rows);
      for (std::size_t column = 0; column < c.columns; column += width) {
        for (std::size_t line = 0; line < lines_for_tile && next_row < next_end; ++line) {
          __builtin_prefetch(rows[next_row].start + (terms.first * size_of(a_.storage)) + (next_line * line_bytes), 0,
                             2);
          if (++next_line == lines_in_row) std::tie(next_row, next_line) = std::pair(next_row + 1, 0);
        }
        const Real* x = strips_[column / strip_columns] + (column % strip_columns);
        if (height == wide_rows && column + width <= c.columns) {
          multiply_tile<Real, wide_vectors>(entries_.data(), x, terms.count, c.row(row) + column, c.stride, adds);
        } else {
          multiply_edge_tile(entries_.data(), x, terms.count,
                             c.part({{row, height}, column, std::min(width, c.columns - column)}), adds);
        }
      }
    }
  }

 private:
  // A narrow last strip is copied to full width, so that one kernel serves all.
  void find_strips(RowRange terms, RowRange strips) {
    strips_.clear();
    for (std::size_t strip = strips.first; strip < strips.end(); ++strip) {
      const auto* start = reinterpret_cast<const Real*>(x_.data + x_.strips.offset_of(terms.first, strip));
      const std::size_t columns = x_.strips.width_at(strip) / sizeof(Real);
      if (columns < strip_columns) {
        padded_.resize(Strips::slab_rows * strip_columns);
        for (std::size_t row = 0; row < terms.count; ++row)
          std::copy_n(start + (row * columns), columns, &padded_[row * strip_columns]);
      }
      strips_.push_back(columns < strip_columns ? padded_.data() : start);
    }
  }

  const StoredRows& a_;
  StripedX x_;
  std::vector<const Real*> strips_;
  std::vector<Real> padded_;
  alignas(line_bytes) std::array<Real, wide_rows * Strips::slab_rows> entries_{};
};

// As many strips of a slab as leave a third of the second cache to A and the result.
std::size_t strips_at_once() {
  static const auto cache_bytes = static_cast<std::size_t>(std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L));
  return std::clamp<std::size_t>(cache_bytes * 2 / 3 / (Strips::slab_rows * Strips::strip_bytes), 4, 16);
}

// Adds `c` to the totals, and sets it to them.
template <typename Real>
void add_to_totals(Strided<Real> c, std::span<double> totals) {
  for (std::size_t row = 0; row < c.rows; ++row) {
    double* total = &totals[row * c.columns];
    for (std::size_t column = 0; column < c.columns; ++column)
      c.row(row)[column] = static_cast<Real>(total[column] += c.row(row)[column]);
  }
}

template <typename Real>
void multiply_strips(const StoredRows& a, StripedX x, std::size_t first_column, Strided<Real> c) {
  constexpr std::size_t strip_columns = SlabKernel<Real>::strip_columns;
  // Long float32 sums go into float64 run by run, so that their error does not grow with the depth.
  const std::size_t run_terms = std::is_same_v<Real, float> && a.columns > float32_run
                                    ? float32_run / Strips::slab_rows * Strips::slab_rows
                                    : a.columns;
  const std::size_t strips = divide_up(c.columns, strip_columns);
  const std::size_t columns_at_once = divide_up(strips, divide_up(strips, strips_at_once())) * strip_columns;
  SlabKernel<Real> kernel(a, x);
  std::vector<const std::byte*> starts;
  std::vector<RowRun> rows;
  std::vector<double> totals;
  for (RowCursor cursor(a); const RowRange group : split({0, c.rows}, wide_group_rows)) {
    cursor.take(group.count, starts);
    rows.clear();
    for (const std::byte* start : starts) rows.push_back({start, 1, 0});
    for (const RowRange columns : split({0, c.columns}, columns_at_once)) {
      const Strided<Real> part = c.part({group, columns.first, columns.count});
      totals.assign(run_terms < a.columns ? part.rows * part.columns : 0, 0);
      for (const RowRange run : split({0, a.columns}, run_terms)) {
        for (const RowRange terms : split(run, Strips::slab_rows))
          kernel.multiply(rows, terms, (first_column + columns.first) / strip_columns, part, terms.first > run.first);
        if (!totals.empty()) add_to_totals(part, totals);
      }
    }
  }
}

void wide_product(const StoredRows& a, Precision precision, StripedX x, std::size_t first_column, Strided<void> c) {
  if (precision == Precision::float64) {
    multiply_strips(a, x, first_column, typed<double>(c));
  } else {
    multiply_strips(a, x, first_column, typed<float>(c));
  }
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(wide_product);

// An X that fits the cache costs BLAS little to pack. With shorter vectors than AVX2's, BLAS has kernels that are tuned
// to the machine, and this one is not.
bool is_wide(std::size_t depth, std::size_t columns) {
  return lanes(Precision::float64) >= 4 && depth >= 16 && columns >= 64 && depth * columns >= std::size_t{1} << 18;
}

void wide_product(const StoredRows& a, Precision precision, StripedX x, std::size_t first_column, Strided<void> c) {
  invariant(first_column * size_of(precision) % Strips::strip_bytes == 0);
  HWY_DYNAMIC_DISPATCH(wide_product)(a, precision, x, first_column, c);
}

}  // namespace prorata::simd
#endif
