#include <cblas.h>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "compute/kernels/device.hpp"
#include "compute/kernels/simd/simd.hpp"

namespace prorata {
namespace {

constexpr std::size_t small_product_max = 1'000'000;  // multiplications
constexpr std::size_t small_product_panel = 256;

// A tile of float64 sums takes 8 MiB at most, and is large enough to repay the packing of both operands.
constexpr std::size_t tile_entries = std::size_t{1} << 20;
constexpr std::size_t tile_columns = 1024;

blasint blas_size(std::size_t size) {
  invariant(size <= limits::dimension);
  return static_cast<blasint>(size);
}

void for_each_element(const auto& to, const auto& from, auto action) {
  for (std::size_t row = 0; row < to.rows; ++row) {
    for (std::size_t column = 0; column < to.columns; ++column) action(to.row(row)[column], from.row(row)[column]);
  }
}

Strided<const double> widened(Strided<const float> values, std::vector<double>& buffer) {
  buffer.resize(values.rows * values.columns);
  for_each_element(Strided<double>{buffer.data(), values.rows, values.columns}, values,
                   [](double& to, float from) { to = from; });
  return {buffer.data(), values.rows, values.columns};
}

template <typename T>
void blas_product(Strided<const T> a, Strided<const T> x, Strided<T> c, bool adds) {
  constexpr auto routines = std::get<std::is_same_v<T, float>>(
      std::tuple(std::pair(&cblas_dgemv, &cblas_dgemm), std::pair(&cblas_sgemv, &cblas_sgemm)));
  if (x.columns == 1) {
    // Some OpenBLAS builds multiply the old contents by beta = 0, and those may be NaN.
    for (std::size_t row = 0; !adds && row < c.rows; ++row) *c.row(row) = 0;
    routines.first(CblasRowMajor, CblasNoTrans, blas_size(a.rows), blas_size(a.columns), 1, a.data, blas_size(a.stride),
                   x.data, blas_size(x.stride), 1, c.data, blas_size(c.stride));
    return;
  }
  // On some CPUs OpenBLAS sums a small product in one run, so its error grows with the depth. Panels prevent that.
  const bool is_small = c.rows * c.columns * a.columns <= small_product_max;
  for (const RowRange terms : split({0, a.columns}, is_small ? small_product_panel : a.columns)) {
    routines.second(CblasRowMajor, CblasNoTrans, CblasNoTrans, blas_size(a.rows), blas_size(x.columns),
                    blas_size(terms.count), 1, a.data + terms.first, blas_size(a.stride), x.row(terms.first),
                    blas_size(x.stride), terms.first == 0 && !adds ? T{0} : T{1}, c.data, blas_size(c.stride));
  }
}

// Adds a x to `sums`, and overwrites `scratch`, which has the same shape.
void add_in_float64(Strided<const float> a, Strided<const float> x, Strided<float> scratch, Strided<double> sums,
                    Arithmetic arithmetic) {
  std::vector<double> wide_a;
  std::vector<double> wide_x;
  for (const RowRange terms :
       split({0, a.columns}, arithmetic == Arithmetic::native ? float32_run : small_product_panel)) {
    const Strided<const float> some_a = a.part({{0, a.rows}, terms.first, terms.count});
    const Strided<const float> some_x = x.part({terms, 0, x.columns});
    if (arithmetic == Arithmetic::native) {
      blas_product(some_a, some_x, scratch, false);
      for_each_element(sums, scratch, [](double& sum, float term) { sum += term; });
    } else {
      blas_product(widened(some_a, wide_a), widened(some_x, wide_x), sums, true);
    }
  }
}

// Converts one tile of `a` at a time, and has BLAS multiply its transpose.
template <typename T>
void add_transposed_by_blas(StoredRows a, Precision precision, Strided<const T> weights, Strided<double> sums) {
  constexpr auto gemm = std::get<std::is_same_v<T, float>>(std::tuple(&cblas_dgemm, &cblas_sgemm));
  constexpr std::size_t side = 1024;
  thread_local std::vector<T> tile;
  thread_local std::vector<T> terms;
  const bool is_small = std::min(a.columns, side) * weights.columns * side <= small_product_max;
  std::vector<const std::byte*> starts;
  std::vector<RowRun> runs;
  for (RowCursor cursor(a); const RowRange rows : split({0, weights.rows}, is_small ? small_product_panel : side)) {
    cursor.take(rows.count, starts);
    runs.clear();
    for (const std::byte* start : starts) {
      const std::size_t row_bytes = a.columns * size_of(a.storage);
      if (runs.empty() || runs.back().start + (runs.back().rows * row_bytes) != start)
        runs.push_back({start, 0, row_bytes});
      ++runs.back().rows;
    }
    const StoredRows some{a.storage, runs, a.columns, a.factor};
    for (const RowRange columns : split({0, a.columns}, side / 2)) {
      tile.resize(rows.count * columns.count);
      simd::widen(some, columns.first, precision, {tile.data(), rows.count, columns.count});
      for (const RowRange of_weights : split({0, weights.columns}, tile_columns)) {
        terms.resize(columns.count * of_weights.count);
        gemm(CblasRowMajor, CblasTrans, CblasNoTrans, blas_size(columns.count), blas_size(of_weights.count),
             blas_size(rows.count), 1, tile.data(), blas_size(columns.count),
             weights.row(rows.first) + of_weights.first, blas_size(weights.stride), 0, terms.data(),
             blas_size(of_weights.count));
        for_each_element(sums.part({columns, of_weights.first, of_weights.count}),
                         Strided<T>{terms.data(), columns.count, of_weights.count},
                         [](double& sum, T term) { sum += term; });
      }
    }
  }
}

class Cpu final : public Device {
 public:
  [[nodiscard]] bool thin_product(const StoredRows& a, Precision precision, Strided<const void> x, Strided<void> c,
                                  Arithmetic arithmetic) const override {
    const Precision sums =
        arithmetic == Arithmetic::extended || a.storage == Storage::float64 ? Precision::float64 : precision;
    if (!simd::is_thin(a, precision, sums, x.columns)) return false;
    const auto kernel = x.columns == 1 ? simd::vector_product : simd::thin_product;
    kernel(a, precision, sums, x, c);
    return true;
  }

  [[nodiscard]] bool prefers_strips(std::size_t depth, std::size_t columns) const override {
    return simd::is_wide(depth, columns);
  }

  void product_by_strips(const StoredRows& a, Precision precision, StripedX x, std::size_t first_column,
                         Strided<void> c) const override {
    simd::wide_product(a, precision, x, first_column, c);
  }

  void add_transposed_product(const StoredRows& a, Precision precision, Strided<const void> weights,
                              Strided<double> sums) const override {
    constexpr std::size_t thin_columns_max = 64;
    if (weights.columns <= thin_columns_max && simd::lanes(precision) > 1 &&
        a.columns >= simd::transposed_columns_min(precision)) {
      simd::add_transposed_product(a, precision, weights, sums);
      return;
    }
    with_element_type(precision, [&]<typename T> {
      add_transposed_by_blas<T>(
          a, precision, {static_cast<const T*>(weights.data), weights.rows, weights.columns, weights.stride}, sums);
    });
  }

  void sparse_product(const SparseRun& a, Precision precision, Strided<const void> x, Strided<void> c,
                      Arithmetic arithmetic) const override {
    simd::sparse_product(a, precision, arithmetic == Arithmetic::extended ? Precision::float64 : precision, x, c);
  }

  void add_transposed_sparse_product(const SparseRun& a, Precision precision, Strided<const void> weights,
                                     Strided<double> sums, std::size_t first_column) const override {
    simd::add_transposed_sparse_product(a, precision, weights, sums, first_column);
  }

  void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out) const override {
    simd::widen(a, first, precision, out);
  }

  void product(Strided<const double> a, Strided<const double> x, Strided<double> c, bool adds) const override {
    blas_product(a, x, c, adds);
  }
  void product(Strided<const float> a, Strided<const float> x, Strided<float> c, bool adds) const override {
    blas_product(a, x, c, adds);
  }

  void product_in_float64(Strided<const float> a, Strided<const float> x, Strided<float> c, Arithmetic arithmetic,
                          Strided<double> sums, bool adds) const override {
    std::vector<double> own;
    for (const RowRange rows : split({0, c.rows}, tile_entries / std::min(c.columns, tile_columns))) {
      for (const RowRange columns : split({0, c.columns}, tile_columns)) {
        const Rectangle tile{rows, columns.first, columns.count};
        if (sums.data == nullptr) own.resize(rows.count * columns.count);
        const Strided<double> total =
            sums.data != nullptr ? sums.part(tile) : Strided<double>{own.data(), rows.count, columns.count};
        if (!adds) for_each_element(total, total, [](double& sum, double /*old*/) { sum = 0; });
        add_in_float64(a.part({rows, 0, a.columns}), x.part({{0, x.rows}, columns.first, columns.count}), c.part(tile),
                       total, arithmetic);
        for_each_element(c.part(tile), total, [](float& to, double sum) { to = static_cast<float>(sum); });
      }
    }
  }
};

}  // namespace

const Device& cpu_device() {
  static const Cpu cpu;
  return cpu;
}

void use_single_threaded_blas() { openblas_set_num_threads(1); }

std::string blas_kernel_name() { return openblas_get_corename(); }

}  // namespace prorata
