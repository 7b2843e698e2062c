#include <algorithm>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/matvec.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

// Memory bounds a product with a vector, and a core reads fastest from a few long streams. So the rows are cut into
// bands, and one row of each band is multiplied at a time, from end to end. Each band is then one stream.
constexpr std::size_t bands = 4;

constexpr std::size_t band_rows_max = 1024;
constexpr std::size_t slab_terms = 32768;  // of x, which stay in the second cache

using BandRows = std::array<const std::byte*, bands>;
using BandTotals = std::array<double, bands>;

// Adds the dot products of `steps` vectors of `x` and of each row, from its entry `first` on, to `totals`.
template <typename Entry, typename Real>
HWY_INLINE void add_run(const BandRows& rows, std::size_t first, const Real* x, std::size_t steps, BandTotals& totals) {
  const hn::ScalableTag<Real> tag;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector type loses its attributes as the argument of std::array
  decltype(hn::Zero(tag)) sums[bands];
#pragma GCC unroll 4
  for (auto& sum : sums) sum = hn::Zero(tag);
  for (std::size_t at = 0; at < steps * lanes_of<Real>; at += lanes_of<Real>) {
    const auto factors = hn::LoadU(tag, x + at);
#pragma GCC unroll 4
    for (std::size_t band = 0; band < bands; ++band) {
      const Entry* entries = reinterpret_cast<const Entry*>(rows[band]) + first + at;
      // Converting narrow entries keeps the core from reading far enough ahead. For wide ones a prefetch only slows it.
      if constexpr (sizeof(Entry) <= 2) __builtin_prefetch(entries + (2 * kibibyte / sizeof(Entry)));
      sums[band] = hn::MulAdd(load_as<Real>(entries), factors, sums[band]);
    }
  }
#pragma GCC unroll 4
  for (std::size_t band = 0; band < bands; ++band) totals[band] += hn::GetLane(hn::SumOfLanes(tag, sums[band]));
}

// Adds the dot products of the rows' `terms` to `totals`. If those are not a whole number of vectors, the last step
// moves back to end with them, and `x` has zeros for the terms that it thereby repeats.
template <typename Entry, typename Real>
HWY_NOINLINE void add_dots(const BandRows& rows, RowRange terms, const void* packed, BandTotals& totals) {
  const Real* x = static_cast<const Real*>(packed);
  const std::size_t steps = terms.count / lanes_of<Real>;
  for (std::size_t step = 0; step < steps; step += run_steps) {
    const std::size_t at = step * lanes_of<Real>;
    add_run<Entry>(rows, terms.first + at, x + at, std::min(run_steps, steps - step), totals);
  }
  if (terms.count % lanes_of<Real> != 0)
    add_run<Entry>(rows, terms.end() - lanes_of<Real>, x + (steps * lanes_of<Real>), 1, totals);
}

using DotKernel = void (*)(const BandRows&, RowRange, const void*, BandTotals&);

// Copies those terms of x as add_dots() reads them.
template <typename Real, typename T>
void pack_vector(Strided<const T> x, RowRange terms, Real* to) {
  if (x.stride == 1) {
    std::copy_n(x.row(terms.first), terms.count, to);
  } else {
    for (std::size_t term = 0; term < terms.count; ++term) to[term] = *x.row(terms.first + term);
  }
  const std::size_t rest = terms.count % lanes_of<Real>;
  Real* last_step = to + (terms.count - rest);
  std::copy_backward(last_step, last_step + rest, last_step + lanes_of<Real>);
  std::fill_n(last_step, lanes_of<Real> - rest, Real{0});
}

template <typename Real, typename T>
void multiply_bands(const StoredRows& a, DotKernel kernel, Strided<const T> x, Strided<T> c) {
  const Bytes packed = Bytes::allocate((std::min(a.columns, slab_terms) + lanes_of<Real>)*sizeof(Real));
  std::vector<const std::byte*> starts;
  std::vector<BandTotals> totals;
  for (RowCursor cursor(a); const RowRange group : split({0, c.rows}, bands * band_rows_max)) {
    const std::size_t height = divide_up(group.count, bands);
    cursor.take(group.count, starts);
    starts.resize(height * bands, starts.back());  // the last row stands in for those that the last bands lack
    totals.assign(height, {});
    for (const RowRange terms : split({0, a.columns}, slab_terms)) {
      if (group.first == 0 || terms.count < a.columns) pack_vector(x, terms, packed.as<Real>());
      for (std::size_t row = 0; row < height; ++row) {
        BandRows rows{};
        for (std::size_t band = 0; band < bands; ++band) rows[band] = starts[(band * height) + row];
        kernel(rows, terms, packed.data(), totals[row]);
      }
    }
    for (std::size_t row = 0; row < group.count; ++row) {
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a group with a row has a height
      *c.row(group.first + row) = static_cast<T>(a.factor * totals[row % height][row / height]);
    }
  }
}

void vector_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  DotKernel kernel = nullptr;
  with_types(a.storage, sums, [&]<typename Entry, typename Real> { kernel = add_dots<Entry, Real>; });
  with_sum_types(precision, sums,
                 [&]<typename Real, typename T> { multiply_bands<Real>(a, kernel, typed<const T>(x), typed<T>(c)); });
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(vector_product);

void vector_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  invariant(x.columns == 1 && a.columns >= lanes(sums));
  invariant(size_of(sums) >= std::max(size_of(precision), size_of(a.storage)));
  HWY_DYNAMIC_DISPATCH(vector_product)(a, precision, sums, x, c);
}

}  // namespace prorata::simd
#endif
