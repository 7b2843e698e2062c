#include <algorithm>
#include <vector>

#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/deviations.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

// Runs of this many terms are summed in vectors, and those sums in float64. For bytes the vectors are of float32, in
// which such a run is exact.
constexpr std::size_t run_terms = 256;
template <typename Entry>
using RealFor = std::conditional_t<sizeof(Entry) == 1, float, double>;

template <typename Entry>
const Entry* row_of(const RowRun& run, std::size_t row) {
  return reinterpret_cast<const Entry*>(run.start + (row * run.stride));
}

// For the entries that do not fill a vector.
void add_entries(Storage storage, const void* first, std::size_t stride, std::size_t count, Deviations& to) {
  thread_local std::vector<double> entries;
  entries.resize(count);
  loader_of(storage)(first, 0, static_cast<std::ptrdiff_t>(stride), count, entries.data());
  for (const double entry : entries) {
    to.sum += entry - to.first;
    to.squares += (entry - to.first) * (entry - to.first);
  }
}

// Takes several rows at once, so that each sum is loaded and stored once for all of them.
template <typename Entry, typename Real>
void add_rows(const RowRun& run, RowRange rows, std::span<Real> sums, Real* squares) {
  const hn::ScalableTag<Real> tag;
  for (std::size_t column = 0; column < sums.size(); column += lanes_of<Real>) {
    const auto first = load_as<Real>(row_of<Entry>(run, 0) + column);
    auto sum = hn::LoadU(tag, &sums[column]);
    auto square = hn::LoadU(tag, squares + column);
    for (std::size_t row = rows.first; row < rows.end(); ++row) {
      const auto deviation = hn::Sub(load_as<Real>(row_of<Entry>(run, row) + column), first);
      sum = hn::Add(sum, deviation);
      square = hn::MulAdd(deviation, deviation, square);
    }
    hn::StoreU(sum, tag, &sums[column]);
    hn::StoreU(square, tag, squares + column);
  }
}

template <typename Entry>
void measure_columns(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  using Real = RealFor<Entry>;
  constexpr std::size_t rows_at_once = 16;
  const std::size_t vectored = columns - (columns % lanes_of<Real>);
  std::vector<double> first(columns);
  loader_of(storage)(run.start, 0, 1, columns, first.data());
  for (std::size_t column = 0; column < columns; ++column) out[column] = {.first = first[column]};
  for (const RowRange terms : split({0, run.rows}, run_terms)) {
    std::vector<Real> sums(vectored);
    std::vector<Real> squares(vectored);
    for (const RowRange rows : split(terms, rows_at_once)) add_rows<Entry, Real>(run, rows, sums, squares.data());
    for (std::size_t column = 0; column < vectored; ++column) {
      out[column].sum += sums[column];
      out[column].squares += squares[column];
    }
  }
  for (std::size_t column = vectored; column < columns; ++column)
    add_entries(storage, row_of<Entry>(run, 0) + column, run.stride / sizeof(Entry), run.rows, out[column]);
}

template <typename Entry>
Deviations measure_entries(Storage storage, const Entry* entries, std::size_t count) {
  using Real = RealFor<Entry>;
  const hn::ScalableTag<Real> tag;
  const std::size_t vectored = count - (count % lanes_of<Real>);
  Deviations found;
  loader_of(storage)(entries, 0, 1, 1, &found.first);
  const auto first = hn::Set(tag, static_cast<Real>(found.first));
  for (std::size_t done = 0; done < vectored;) {
    auto sum = hn::Zero(tag);
    auto square = hn::Zero(tag);
    for (const std::size_t end = std::min(done + run_terms, vectored); done < end; done += lanes_of<Real>) {
      const auto deviation = hn::Sub(load_as<Real>(entries + done), first);
      sum = hn::Add(sum, deviation);
      square = hn::MulAdd(deviation, deviation, square);
    }
    found.sum += hn::GetLane(hn::SumOfLanes(tag, sum));
    found.squares += hn::GetLane(hn::SumOfLanes(tag, square));
  }
  add_entries(storage, entries + vectored, 1, count - vectored, found);
  return found;
}

void deviations_of_columns(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  with_types(storage, Precision::float64,
             [&]<typename Entry, typename Real> { measure_columns<Entry>(storage, run, columns, out); });
}

void deviations_of_rows(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  with_types(storage, Precision::float64, [&]<typename Entry, typename Real> {
    for (std::size_t row = 0; row < run.rows; ++row)
      out[row] = measure_entries(storage, row_of<Entry>(run, row), columns);
  });
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(deviations_of_columns);
HWY_EXPORT(deviations_of_rows);

void deviations_of_columns(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  HWY_DYNAMIC_DISPATCH(deviations_of_columns)(storage, run, columns, out);
}

void deviations_of_rows(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  HWY_DYNAMIC_DISPATCH(deviations_of_rows)(storage, run, columns, out);
}

}  // namespace prorata::simd
#endif
