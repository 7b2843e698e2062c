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

const std::byte* row_of(const RowRun& run, std::size_t row) { return run.start + (row * run.stride); }

// The sums of all columns, as three arrays so that vectors can be loaded from them.
struct ColumnSums {
  explicit ColumnSums(std::size_t columns) : first(columns), sum(columns), squares(columns) {}

  std::vector<double> first;
  std::vector<double> sum;
  std::vector<double> squares;
};

// Takes several rows at once, so that each sum is loaded and stored once for all of them.
template <typename Entry>
void add_rows(const RowRun& run, RowRange rows, std::size_t columns, ColumnSums& sums) {
  const hn::ScalableTag<double> tag;
  for (std::size_t column = 0; column < columns; column += lanes_of<double>) {
    const auto first = hn::LoadU(tag, &sums.first[column]);
    auto sum = hn::LoadU(tag, &sums.sum[column]);
    auto squares = hn::LoadU(tag, &sums.squares[column]);
    for (std::size_t row = rows.first; row < rows.end(); ++row) {
      const auto deviation = hn::Sub(load_as<double>(reinterpret_cast<const Entry*>(row_of(run, row)) + column), first);
      sum = hn::Add(sum, deviation);
      squares = hn::MulAdd(deviation, deviation, squares);
    }
    hn::StoreU(sum, tag, &sums.sum[column]);
    hn::StoreU(squares, tag, &sums.squares[column]);
  }
}

// For the entries that do not fill a vector.
void add_entries(Storage storage, const std::byte* first, std::size_t stride, std::size_t count, Deviations& to) {
  thread_local std::vector<double> entries;
  entries.resize(count);
  loader_of(storage)(first, 0, static_cast<std::ptrdiff_t>(stride), count, entries.data());
  for (const double entry : entries) {
    to.sum += entry - to.first;
    to.squares += (entry - to.first) * (entry - to.first);
  }
}

void deviations_of_columns(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  constexpr std::size_t rows_at_once = 8;
  const std::size_t vectored = columns - (columns % lanes_of<double>);
  ColumnSums sums(columns);
  loader_of(storage)(run.start, 0, 1, columns, sums.first.data());
  with_types(storage, Precision::float64, [&]<typename Entry, typename Real> {
    for (const RowRange rows : split({0, run.rows}, rows_at_once)) add_rows<Entry>(run, rows, vectored, sums);
  });
  for (std::size_t column = 0; column < columns; ++column) {
    out[column] = {sums.first[column], sums.sum[column], sums.squares[column]};
    if (column >= vectored)
      add_entries(storage, run.start + (column * size_of(storage)), run.stride / size_of(storage), run.rows,
                  out[column]);
  }
}

template <typename Entry>
void add_vectors(const Entry* entries, std::size_t count, Deviations& to) {
  const hn::ScalableTag<double> tag;
  auto sum = hn::Zero(tag);
  auto squares = hn::Zero(tag);
  for (std::size_t done = 0; done < count; done += lanes_of<double>) {
    const auto deviation = hn::Sub(load_as<double>(entries + done), hn::Set(tag, to.first));
    sum = hn::Add(sum, deviation);
    squares = hn::MulAdd(deviation, deviation, squares);
  }
  to.sum = hn::GetLane(hn::SumOfLanes(tag, sum));
  to.squares = hn::GetLane(hn::SumOfLanes(tag, squares));
}

void deviations_of_rows(Storage storage, const RowRun& run, std::size_t columns, Deviations* out) {
  const std::size_t vectored = columns - (columns % lanes_of<double>);
  for (std::size_t row = 0; row < run.rows; ++row) {
    const std::byte* const entries = row_of(run, row);
    loader_of(storage)(entries, 0, 1, 1, &out[row].first);
    with_types(storage, Precision::float64, [&]<typename Entry, typename Real> {
      add_vectors(reinterpret_cast<const Entry*>(entries), vectored, out[row]);
    });
    add_entries(storage, entries + (vectored * size_of(storage)), 1, columns - vectored, out[row]);
  }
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
