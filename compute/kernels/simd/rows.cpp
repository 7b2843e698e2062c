#include <algorithm>
#include <cstring>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/rows.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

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

template <typename Entry>
RowSize measure_row(const Entry* entries, std::size_t count) {
  const hn::ScalableTag<double> tag;
  constexpr std::size_t step = lanes_of<double>;
  const auto none = hn::Set(tag, infinity);
  auto least = none;
  const auto add = [&](const Entry* from, auto& squares) HWY_ATTR {
    const auto values = load_as<double>(from);
    squares = hn::MulAdd(values, values, squares);
    if constexpr (!std::is_integral_v<Entry>)
      least = hn::Min(least, hn::IfThenElse(hn::Eq(values, hn::Zero(tag)), none, hn::Abs(values)));
  };
  auto even = hn::Zero(tag);
  auto odd = even;
  std::size_t done = 0;
  for (; done + (2 * step) <= count; done += 2 * step) {
    add(entries + done, even);
    add(entries + done + step, odd);
  }
  std::array<Entry, 2 * step> rest{};
  std::copy(entries + done, entries + count, rest.begin());
  add(rest.data(), even);
  add(rest.data() + step, odd);
  return {.square = hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd))),
          .least = hn::GetLane(hn::MinOfLanes(tag, least))};
}

// The compiler vectorises this with integer dot products, which are several times faster than doubles.
template <typename Entry>
RowSize measure_bytes(const Entry* entries, std::size_t count) {
  constexpr std::size_t run = 1 << 15;  // whose squares cannot overflow
  RowSize size{.square = 0, .least = infinity};
  for (std::size_t done = 0; done < count; done += run) {
    std::int32_t square = 0;
    for (const Entry entry : std::span(entries + done, std::min(run, count - done))) square += entry * entry;
    size.square += square;
  }
  return size;
}

RowSize measure(Storage storage, const void* entries, std::size_t count) {
  if (storage == Storage::int8) return measure_bytes(static_cast<const std::int8_t*>(entries), count);
  if (storage == Storage::uint8) return measure_bytes(static_cast<const std::uint8_t*>(entries), count);
  RowSize size;
  with_types(storage, Precision::float64,
             [&]<typename Entry, typename Real> { size = measure_row(static_cast<const Entry*>(entries), count); });
  return size;
}

template <typename Entry, typename Real, typename Out>
void combine_as(std::span<const Addend> addends, std::size_t count, void* out) {
  const hn::ScalableTag<Real> tag;
  const hn::Rebind<Out, decltype(tag)> out_tag;
  for (std::size_t done = 0; done < count; done += lanes_of<Real>) {
    const std::size_t at = std::min(done, count - lanes_of<Real>);  // the last vector moves back to end with the run
    auto sum = hn::Set(tag, static_cast<Real>(-0.0));               // which keeps the sign of a zero
    for (const Addend& addend : addends)
      sum = hn::MulAdd(load_as<Real>(static_cast<const Entry*>(addend.entries) + at),
                       hn::Set(tag, static_cast<Real>(addend.factor)), sum);
    Out* const to = static_cast<Out*>(out) + at;
    if constexpr (std::is_same_v<Out, Real>) {
      hn::StoreU(sum, tag, to);
    } else if constexpr (std::is_integral_v<Out>) {
      hn::StoreU(hn::DemoteTo(out_tag, hn::NearestInt(sum)), out_tag, to);
    } else {
      hn::StoreU(hn::DemoteTo(out_tag, sum), out_tag, to);
    }
  }
}

// The parity of bytes, whose factors are whole numbers.
template <typename Entry>
void combine_bytes(std::span<const Addend> addends, std::size_t count, std::int16_t* out) {
  const hn::ScalableTag<std::int16_t> tag;
  const hn::Rebind<Entry, decltype(tag)> narrow;
  for (std::size_t done = 0; done < count; done += hn::Lanes(tag)) {
    const std::size_t at = std::min(done, count - hn::Lanes(tag));
    auto sum = hn::Zero(tag);
    for (const Addend& addend : addends) {
      const auto entries = hn::PromoteTo(tag, hn::LoadU(narrow, static_cast<const Entry*>(addend.entries) + at));
      sum = hn::Add(sum, hn::Mul(entries, hn::Set(tag, static_cast<std::int16_t>(addend.factor))));
    }
    hn::StoreU(sum, tag, out + at);
  }
}

void combine(Storage from, std::span<const Addend> addends, std::size_t count, Storage to, void* out) {
  if (from == to && addends.size() == 1 && addends.front().factor == 1) {
    std::memcpy(out, addends.front().entries, count * size_of(to));
    return;
  }
  with_types(from, Precision::float64, [&]<typename Entry, typename Real> {
    if constexpr (sizeof(Entry) == 1) {
      if (to == Storage::int16 && count >= 2 * lanes_of<float>)
        return combine_bytes<Entry>(addends, count, static_cast<std::int16_t*>(out));
    }
    if (to == Storage::float64) return combine_as<Entry, double, double>(addends, count, out);
    if (to == Storage::float32) return combine_as<Entry, double, float>(addends, count, out);
    if constexpr (sizeof(Entry) <= 2) {
      if (to == from) return combine_as<Entry, float, Entry>(addends, count, out);
      combine_as<Entry, float, std::int16_t>(addends, count, out);
    }
  });
}

// Adds Count rows at once, so that each sum is loaded and stored once for all of them.
template <std::size_t Count, typename Entry>
void add_some_weighted_rows(const double* weights, const Entry* rows, Strided<double> sums) {
  constexpr std::size_t sum_count = 3;
  const hn::ScalableTag<double> tag;
  std::size_t column = 0;
  for (; column + lanes_of<double> <= sums.columns; column += lanes_of<double>) {
    decltype(hn::Zero(tag)) own[sum_count];  // NOLINT(modernize-avoid-c-arrays): of a vector type
#pragma GCC unroll 8
    for (auto& sum : own) sum = hn::Zero(tag);  // braces would leave NEON's vectors as they are
#pragma GCC unroll 8
    for (std::size_t row = 0; row < Count; ++row) {
      const auto entries = load_as<double>(rows + (row * sums.columns) + column);
#pragma GCC unroll 3
      for (std::size_t sum = 0; sum < sum_count; ++sum)
        own[sum] = hn::MulAdd(hn::Set(tag, weights[(row * sum_count) + sum]), entries, own[sum]);
    }
#pragma GCC unroll 3
    for (std::size_t sum = 0; sum < sum_count; ++sum)
      hn::StoreU(hn::Add(own[sum], hn::LoadU(tag, sums.row(sum) + column)), tag, sums.row(sum) + column);
  }
  for (; column < sums.columns; ++column) {
    for (std::size_t sum = 0; sum < sum_count; ++sum) {
      double own = 0;
      for (std::size_t row = 0; row < Count; ++row)
        own += weights[(row * sum_count) + sum] * rows[(row * sums.columns) + column];
      sums.row(sum)[column] += own;
    }
  }
}

template <typename Entry>
void add_weighted_rows_of(Strided<const double> weights, const Entry* rows, Strided<double> sums) {
  constexpr std::size_t at_once = 8;
  std::size_t row = 0;
  for (; row + at_once <= weights.rows; row += at_once)
    add_some_weighted_rows<at_once>(weights.row(row), rows + (row * sums.columns), sums);
  for (; row < weights.rows; ++row) add_some_weighted_rows<1>(weights.row(row), rows + (row * sums.columns), sums);
}

void add_weighted_rows(Strided<const double> weights, Precision precision, const void* rows, Strided<double> sums) {
  if (precision == Precision::float64) {
    add_weighted_rows_of(weights, static_cast<const double*>(rows), sums);
  } else {
    add_weighted_rows_of(weights, static_cast<const float*>(rows), sums);
  }
}

std::size_t lanes(Precision precision) { return precision == Precision::float64 ? lanes_of<double> : lanes_of<float>; }

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(widen);
HWY_EXPORT(measure);
HWY_EXPORT(combine);
HWY_EXPORT(add_weighted_rows);
HWY_EXPORT(lanes);
HWY_EXPORT(target_name);

RowSize measure(Storage storage, const void* entries, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(measure)(storage, entries, count);
}

void combine(Storage from, std::span<const Addend> addends, std::size_t count, Storage to, void* out) {
  invariant(count >= lanes(Precision::float32) && size_of(to) >= size_of(from));
  HWY_DYNAMIC_DISPATCH(combine)(from, addends, count, to, out);
}

void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out) {
  HWY_DYNAMIC_DISPATCH(widen)(a, first, precision, out);
}

void add_weighted_rows(Strided<const double> weights, Precision precision, const void* rows, Strided<double> sums) {
  invariant(weights.stride == 3 && sums.rows == 3);
  HWY_DYNAMIC_DISPATCH(add_weighted_rows)(weights, precision, rows, sums);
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
