#include <algorithm>

#include "compute/kernels/simd/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/simd/sparse.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include "compute/kernels/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace prorata::simd::HWY_NAMESPACE {
namespace {

constexpr std::size_t group_entries = 2048;  // whose indices and values stay in the cache for all tiles of columns
constexpr std::size_t group_rows_max = 256;
constexpr std::size_t run_terms = 128;  // that are added up apart, so that the error of a long row stays small
constexpr std::size_t lookahead = 16;   // entries, by which the rows of X are fetched early
constexpr std::size_t tile_vectors_max = 4;
constexpr std::size_t cache_line = 64;

// Some rows, with their entries counted from the first and converted to Real.
template <typename Real>
struct Group {
  std::size_t first_row = 0;
  std::span<const std::uint32_t> ends;
  const std::uint32_t* columns = nullptr;
  const Real* values = nullptr;
  std::size_t listed = 0;  // how many `columns` may be read, including those of later groups
};

// Blocks are validated when they arrive, but memory may go bad later, so the ends are forced to ascend within bounds.
template <typename Real>
void for_each_group(const SparseRun& a, const std::function<void(const Group<Real>&)>& action) {
  constexpr Precision precision = std::is_same_v<Real, float> ? Precision::float32 : Precision::float64;
  std::array<std::uint32_t, group_rows_max> ends{};
  std::vector<Real> converted;
  std::size_t first = std::min(a.first, a.columns.size());
  for (std::size_t row = 0, rows = 0, end = first; row < a.ends.size(); row += rows, first = end) {
    for (rows = 0; row + rows < a.ends.size() && rows < ends.size() && end - first < group_entries; ++rows) {
      end = std::clamp<std::size_t>(a.ends[row + rows], end, a.columns.size());
      ends[rows] = static_cast<std::uint32_t>(end - first);
    }
    const RowRun run{a.values + (first * size_of(a.storage)), 1, 0};
    const auto* values = reinterpret_cast<const Real*>(run.start);
    if (a.storage != storage_of(precision) && end > first) {
      converted.resize(std::max(converted.size(), end - first));
      simd::widen({a.storage, std::span(&run, 1), end - first, a.factor}, 0, precision,
                  {converted.data(), 1, end - first});
      values = converted.data();
    }
    action({row, std::span(ends).first(rows), a.columns.data() + first, values, a.columns.size() - first});
  }
}

// Width columns of Real, as one vector or several.
template <typename Real, std::size_t Width>
struct TileOf {
  using Tag = hn::CappedTag<Real, Width>;
  static constexpr std::size_t lanes = hn::MaxLanes(Tag());
  static constexpr std::size_t vectors = Width / lanes;

  template <typename T>
  static HWY_INLINE auto load(const T* from) {
    if constexpr (std::is_same_v<T, Real>) {
      return hn::LoadU(Tag(), from);
    } else {
      return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<T, Tag>(), from));
    }
  }

  template <typename T>
  static HWY_INLINE void store(hn::Vec<Tag> values, T* to) {
    if constexpr (std::is_same_v<T, Real>) {
      hn::StoreU(values, Tag(), to);
    } else {
      hn::StoreU(hn::DemoteTo(hn::Rebind<T, Tag>(), values), hn::Rebind<T, Tag>(), to);
    }
  }
};

template <std::size_t Width, typename T>
HWY_INLINE void prefetch(const T* row) {
#pragma GCC unroll 4
  for (std::size_t offset = 0; offset < Width; offset += cache_line / sizeof(T)) __builtin_prefetch(row + offset);
}

// NOLINTBEGIN(modernize-avoid-c-arrays): a vector type loses its attributes as the argument of std::array
template <std::size_t Width, typename Real, typename T>
HWY_NOINLINE void multiply_tile(const Group<Real>& group, Strided<const T> x, Strided<T> c) {
  using Tile = TileOf<Real, Width>;
  const typename Tile::Tag tag;
  const std::size_t last_row = x.rows - 1;
  const std::size_t last_listed = group.listed - 1;
  const auto add = [&](std::size_t entry, auto& sums) HWY_ATTR {
    if constexpr (Width > 1)
      prefetch<Width>(x.row(std::min<std::size_t>(group.columns[std::min(entry + lookahead, last_listed)], last_row)));
    const T* const factors = x.row(std::min<std::size_t>(group.columns[entry], last_row));
    const auto value = hn::Set(tag, group.values[entry]);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Tile::vectors; ++i)
      sums[i] = hn::MulAdd(value, Tile::load(factors + (i * Tile::lanes)), sums[i]);
  };
  for (std::size_t row = 0, entry = 0; row < group.ends.size(); ++row) {
    decltype(hn::Zero(tag)) totals[Tile::vectors];
#pragma GCC unroll 4
    for (auto& total : totals) total = hn::Zero(tag);
    while (entry < group.ends[row]) {
      decltype(hn::Zero(tag)) even[Tile::vectors];
      decltype(hn::Zero(tag)) odd[Tile::vectors];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Tile::vectors; ++i) even[i] = odd[i] = hn::Zero(tag);
      const std::size_t end = std::min<std::size_t>(entry + run_terms, group.ends[row]);
      for (; entry + 1 < end; entry += 2) {
        add(entry, even);
        add(entry + 1, odd);
      }
      if (entry < end) add(entry++, even);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Tile::vectors; ++i) totals[i] = hn::Add(totals[i], hn::Add(even[i], odd[i]));
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Tile::vectors; ++i)
      Tile::store(totals[i], c.row(group.first_row + row) + (i * Tile::lanes));
  }
}

template <std::size_t Width, typename T>
HWY_NOINLINE void scatter_tile(const Group<double>& group, Strided<const T> weights, Strided<double> sums,
                               std::size_t first_column) {
  using Tile = TileOf<double, Width>;
  const typename Tile::Tag tag;
  for (std::size_t row = 0, entry = 0; row < group.ends.size(); ++row) {
    decltype(hn::Zero(tag)) factors[Tile::vectors];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Tile::vectors; ++i)
      factors[i] = Tile::load(weights.row(group.first_row + row) + (i * Tile::lanes));
    for (const std::size_t end = group.ends[row]; entry < end; ++entry) {
      const std::size_t ahead = group.columns[std::min(entry + lookahead, group.listed - 1)] - first_column;
      prefetch<Width>(sums.row(std::min(ahead, sums.rows - 1)));
      const std::size_t place = group.columns[entry] - first_column;  // very large if the column is before the first
      if (place >= sums.rows) continue;
      const auto value = hn::Set(tag, group.values[entry]);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Tile::vectors; ++i) {
        double* const to = sums.row(place) + (i * Tile::lanes);
        Tile::store(hn::MulAdd(value, factors[i], Tile::load(to)), to);
      }
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

// Covers the columns from `first` up to `end` with tiles whose widths are powers of two, the widest first.
template <std::size_t Width, typename Action>
void for_each_tile(std::size_t first, std::size_t end, const Action& action) {
  for (; first + Width <= end; first += Width) action.template operator()<Width>(first);
  if constexpr (Width > 1) for_each_tile<Width / 2>(first, end, action);
}

template <typename T>
Strided<T> from_column(Strided<T> matrix, std::size_t first) {
  return matrix.part({{0, matrix.rows}, first, matrix.columns - first});
}

template <typename Real, typename T>
void multiply_groups(const SparseRun& a, Strided<const T> x, Strided<T> c) {
  for_each_group<Real>(a, [&](const Group<Real>& group) {
    for_each_tile<tile_vectors_max * lanes_of<Real>>(0, x.columns, [&]<std::size_t Width>(std::size_t first) {
      multiply_tile<Width>(group, from_column(x, first), from_column(c, first));
    });
  });
}

void sparse_product(const SparseRun& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  if (precision == Precision::float64) {
    multiply_groups<double>(a, typed<const double>(x), typed<double>(c));
  } else if (sums == Precision::float64) {
    multiply_groups<double>(a, typed<const float>(x), typed<float>(c));
  } else {
    multiply_groups<float>(a, typed<const float>(x), typed<float>(c));
  }
}

void add_transposed_sparse_product(const SparseRun& a, Precision precision, Strided<const void> weights,
                                   Strided<double> sums, std::size_t first_column) {
  with_element_type(precision, [&]<typename T> {
    for_each_group<double>(a, [&](const Group<double>& group) {
      for_each_tile<tile_vectors_max * lanes_of<double>>(0, weights.columns, [&]<std::size_t Width>(std::size_t first) {
        scatter_tile<Width>(group, from_column(typed<const T>(weights), first), from_column(sums, first), first_column);
      });
    });
  });
}

}  // namespace
}  // namespace prorata::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace prorata::simd {

HWY_EXPORT(sparse_product);
HWY_EXPORT(add_transposed_sparse_product);

void sparse_product(const SparseRun& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c) {
  HWY_DYNAMIC_DISPATCH(sparse_product)(a, precision, sums, x, c);
}

void add_transposed_sparse_product(const SparseRun& a, Precision precision, Strided<const void> weights,
                                   Strided<double> sums, std::size_t first_column) {
  HWY_DYNAMIC_DISPATCH(add_transposed_sparse_product)(a, precision, weights, sums, first_column);
}

}  // namespace prorata::simd
#endif
