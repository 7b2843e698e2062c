#include "compute/kernels/kernel.hpp"

#include <cblas.h>

#include <Eigen/Core>
#include <algorithm>

#include "base/invariant.hpp"
#include "base/limits.hpp"

namespace prorata {
namespace {

template <typename T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <typename T>
using In = Eigen::Map<const Dense<T>, Eigen::Unaligned, Eigen::OuterStride<>>;
template <typename T>
using Out = Eigen::Map<Dense<T>, Eigen::Unaligned, Eigen::OuterStride<>>;

constexpr std::size_t gather_bytes_max = 8 * mebibyte;
constexpr Eigen::Index small_product_max = 1'000'000;  // multiplications
constexpr Eigen::Index small_product_panel = 256;

// A tile of float64 sums takes 4 MiB at most, and is large enough to repay the packing of both operands.
constexpr Eigen::Index tile_rows = 512;
constexpr Eigen::Index tile_columns = 1024;

template <typename Map, typename T>
Map map(T* data, std::size_t rows, std::size_t columns, std::size_t stride) {
  invariant(std::max({rows, columns, stride}) <= limits::dimension);
  return {data, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(columns),
          Eigen::OuterStride<>(static_cast<Eigen::Index>(stride))};
}

template <typename Map, typename Part>
Map map_of(Part&& part) {
  return {part.data(), part.rows(), part.cols(), Eigen::OuterStride<>(part.outerStride())};
}

// c = a * x, or c += a * x. Eigen's own BLAS binding would first clear c, which costs a pass over it.
template <typename T>
void blas_product(const In<T>& a, const In<T>& x, Out<T> c, bool adds) {
  constexpr auto routines = [] {
    if constexpr (std::is_same_v<T, double>) {
      return std::pair(&cblas_dgemv, &cblas_dgemm);
    } else {
      return std::pair(&cblas_sgemv, &cblas_sgemm);
    }
  }();
  const auto size = [](Eigen::Index index) { return static_cast<blasint>(index); };
  if (x.cols() == 1) {
    // Some OpenBLAS builds multiply the old contents by beta = 0, and those may be NaN.
    if (!adds) c.setZero();
    routines.first(CblasRowMajor, CblasNoTrans, size(a.rows()), size(a.cols()), 1, a.data(), size(a.outerStride()),
                   x.data(), size(x.outerStride()), 1, c.data(), size(c.outerStride()));
  } else {
    // On some CPUs OpenBLAS sums a small product in one run, so its error grows with the depth. Panels prevent that.
    const Eigen::Index panel = c.size() * a.cols() <= small_product_max ? small_product_panel : a.cols();
    for (Eigen::Index done = 0; done < a.cols(); done += panel) {
      routines.second(CblasRowMajor, CblasNoTrans, CblasNoTrans, size(a.rows()), size(x.cols()),
                      size(std::min(panel, a.cols() - done)), 1, a.col(done).data(), size(a.outerStride()),
                      x.row(done).data(), size(x.outerStride()), done == 0 && !adds ? T{0} : T{1}, c.data(),
                      size(c.outerStride()));
    }
  }
}

// Adds a * x to `sums`, and overwrites `scratch`, which has the same shape.
void add_in_float64(const In<float>& a, const In<float>& x, Out<float> scratch, const Out<double>& sums,
                    Arithmetic arithmetic) {
  const Eigen::Index run = arithmetic == Arithmetic::native ? Eigen::Index{float32_run} : small_product_panel;
  Dense<double> wide_a;
  Dense<double> wide_x;
  for (Eigen::Index done = 0; done < a.cols(); done += run) {
    const Eigen::Index terms = std::min(run, a.cols() - done);
    const auto some_a = map_of<In<float>>(a.middleCols(done, terms));
    const auto some_x = map_of<In<float>>(x.middleRows(done, terms));
    if (arithmetic == Arithmetic::native) {
      blas_product<float>(some_a, some_x, scratch, false);
      Out<double>(sums) += scratch.cast<double>();
    } else {
      wide_a = some_a.cast<double>();
      wide_x = some_x.cast<double>();
      blas_product<double>(map_of<In<double>>(wide_a), map_of<In<double>>(wide_x), sums, true);
    }
  }
}

// c = a * x, summed in float64 one tile at a time. `sums`, if given, has c's strides, and is what is added to or set.
void product_with_float64_sums(const In<float>& a, const In<float>& x, Out<float> c, Arithmetic arithmetic,
                               double* sums, bool adds) {
  Dense<double> own;
  for (Eigen::Index row = 0; row < c.rows(); row += tile_rows) {
    for (Eigen::Index column = 0; column < c.cols(); column += tile_columns) {
      auto tile = map_of<Out<float>>(
          c.block(row, column, std::min(tile_rows, c.rows() - row), std::min(tile_columns, c.cols() - column)));
      if (sums == nullptr) own.resize(tile.rows(), tile.cols());
      Out<double> total = sums == nullptr ? map_of<Out<double>>(own)
                                          : Out<double>(sums + (tile.data() - c.data()), tile.rows(), tile.cols(),
                                                        Eigen::OuterStride<>(c.outerStride()));
      if (!adds) total.setZero();
      add_in_float64(map_of<In<float>>(a.middleRows(row, tile.rows())),
                     map_of<In<float>>(x.middleCols(column, tile.cols())), tile, total, arithmetic);
      tile = total.cast<float>();
    }
  }
}

// Rows of the batch that lie one after another in memory.
struct Run {
  const std::byte* start;
  std::size_t rows;
  std::size_t stride;  // in bytes
};

std::vector<Run> runs_in(const Batch& batch, RowRange rows, std::size_t row_bytes, std::size_t skipped_bytes) {
  std::vector<Run> runs;
  for (std::size_t row = rows.first; row < rows.first + rows.count;) {
    const std::size_t offset = row % batch.block_rows;
    const Run run{.start = batch.blocks[row / batch.block_rows].data() + (offset * row_bytes) + skipped_bytes,
                  .rows = std::min(batch.block_rows - offset, rows.first + rows.count - row),
                  .stride = row_bytes};
    if (!runs.empty() && runs.back().start + (runs.back().rows * row_bytes) == run.start) {
      runs.back().rows += run.rows;
    } else {
      runs.push_back(run);
    }
    row += run.rows;
  }
  return runs;
}

// Each BLAS call packs all of X anew. Where that costs more than copying short runs together, does so.
// Returns how many of the runs it merged into `merged`, which then points into `scratch`.
std::size_t merge_short_runs(std::span<const Run> runs, std::size_t row_bytes, std::size_t columns, Bytes& scratch,
                             Run& merged) {
  std::size_t count = 0;
  std::size_t rows = 0;
  while (count < runs.size() && runs[count].rows < columns &&
         (rows + runs[count].rows) * row_bytes <= gather_bytes_max) {
    rows += runs[count++].rows;
  }
  if (count < 2) {
    merged = runs.front();
    return 1;
  }
  if (scratch.empty()) scratch = Bytes::allocate(gather_bytes_max);
  std::byte* to = scratch.data();
  for (const Run& run : runs.first(count)) {
    for (std::size_t row = 0; row < run.rows; ++row) to = std::copy_n(run.start + (row * run.stride), row_bytes, to);
  }
  merged = {.start = scratch.data(), .rows = rows, .stride = row_bytes};
  return count;
}

template <typename T>
void multiply_as(const Batch& batch, const Rectangle& piece) {
  const std::size_t depth = batch.x.rows;
  const std::size_t stride = batch.x.columns;
  const auto x = map<In<T>>(batch.x.elements<T>() + piece.first_column, depth, piece.columns, stride);
  T* out = batch.result.elements<T>() + (piece.rows.first * stride) + piece.first_column;
  const Batch::Panel panel = batch.panel.value_or(Batch::Panel{.first_row = 0, .depth = depth});
  const std::vector<Run> runs = runs_in(batch, piece.rows, panel.depth * sizeof(T), panel.first_row * sizeof(T));
  thread_local Bytes scratch;  // kept, because faulting it in costs more than filling it
  for (std::span<const Run> left = runs; !left.empty();) {
    Run run{};
    left = left.subspan(merge_short_runs(left, depth * sizeof(T), piece.columns, scratch, run));
    const auto a = map<In<T>>(reinterpret_cast<const T*>(run.start), run.rows, depth, run.stride / sizeof(T));
    const auto c = map<Out<T>>(out, run.rows, piece.columns, stride);
    out += run.rows * stride;
    if constexpr (std::is_same_v<T, float>) {
      double* sums =
          panel.sums.data ? panel.sums.elements<double>() + (c.data() - batch.result.elements<T>()) : nullptr;
      if (batch.panel ? sums != nullptr : depth > float32_run || batch.arithmetic == Arithmetic::extended) {
        product_with_float64_sums(a, x, c, batch.arithmetic, sums, panel.first_row > 0);
        continue;
      }
    }
    blas_product<T>(a, x, c, panel.first_row > 0);
  }
}

}  // namespace

std::vector<Rectangle> split_batch(const Batch& batch, std::size_t parts) {
  const Rectangle whole{.rows = {0, batch.result.rows}, .columns = batch.result.columns};
  const bool by_rows = whole.rows.count >= whole.columns;
  const std::size_t length = by_rows ? whole.rows.count : whole.columns;
  parts = std::min(parts, length);
  std::vector<Rectangle> pieces(parts, whole);
  for (std::size_t part = 0; part < parts; ++part) {
    const std::size_t first = length * part / parts;
    const std::size_t count = (length * (part + 1) / parts) - first;
    if (by_rows) {
      pieces[part].rows = {.first = first, .count = count};
    } else {
      pieces[part].first_column = first;
      pieces[part].columns = count;
    }
  }
  return pieces;
}

void multiply(const Batch& batch, const Rectangle& piece) {
  with_element_type(batch.x.precision, [&]<typename T> { multiply_as<T>(batch, piece); });
}

void multiply(const Batch& batch) { multiply(batch, split_batch(batch, 1).front()); }

void use_single_threaded_blas() { openblas_set_num_threads(1); }

std::string blas_kernel_name() { return openblas_get_corename(); }

}  // namespace prorata
