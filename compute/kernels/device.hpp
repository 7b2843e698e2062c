#pragma once

#include <string>
#include <tuple>

#include "compute/kernels/elements.hpp"
#include "compute/kernels/strips.hpp"

namespace prorata {

// A row-major matrix in place, whose rows are `stride` elements apart.
template <typename T>
struct Strided {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = columns;

  [[nodiscard]] T* row(std::size_t index) const { return data + (index * stride); }
  [[nodiscard]] Strided part(const Rectangle& of) const {
    return {row(of.rows.first) + of.first_column, of.rows.count, of.columns, stride};
  }
};

// Rows that lie at equal distances in memory.
struct RowRun {
  const std::byte* start = nullptr;
  std::size_t rows = 0;
  std::size_t stride = 0;  // in bytes
};

// Rows of any storage type. An entry stands for itself times `factor`, a power of two.
struct StoredRows {
  Storage storage = Storage::float64;
  std::span<const RowRun> runs;
  std::size_t columns = 0;
  double factor = 1;
};

// Goes through the rows of StoredRows.
class RowCursor {
 public:
  explicit RowCursor(const StoredRows& rows) : run_(rows.runs.begin()) {}

  // Sets `starts` to where the next `count` rows begin.
  void take(std::size_t count, std::vector<const std::byte*>& starts) {
    for (starts.clear(); starts.size() < count; ++taken_) {
      if (taken_ == run_->rows) std::tie(run_, taken_) = std::pair(run_ + 1, 0);
      starts.push_back(run_->start + (taken_ * run_->stride));
    }
  }

 private:
  std::span<const RowRun>::iterator run_;
  std::size_t taken_ = 0;
};

// Compressed sparse rows in place. Row i has the entries from ends[i - 1], or from `first`, up to ends[i]. An entry
// stands for its value times `factor`, a power of two.
struct SparseRun {
  Storage storage = Storage::float64;
  std::span<const std::uint32_t> ends;
  std::size_t first = 0;
  std::span<const std::uint32_t> columns;  // by entry, as are the values
  const std::byte* values = nullptr;
  double factor = 1;
};

struct StripedX {
  const std::byte* data = nullptr;
  Strips strips;
};

// Where the arithmetic runs. A BlockKind says what its blocks are, and calls these kernels to multiply them. Each runs
// on the calling thread, and any number may run at once.
class Device {
 public:
  virtual ~Device() = default;

  // c = a x, or with `adds`, c += a x.
  virtual void product(Strided<const double> a, Strided<const double> x, Strided<double> c, bool adds) const = 0;
  virtual void product(Strided<const float> a, Strided<const float> x, Strided<float> c, bool adds) const = 0;

  // c = a x, with the terms added up in float64. If `sums` has data, it is set to the product, or with `adds` increased
  // by it, and c becomes that total.
  virtual void product_in_float64(Strided<const float> a, Strided<const float> x, Strided<float> c,
                                  Arithmetic arithmetic, Strided<double> sums, bool adds) const = 0;

  // c = a x for an x of few columns. It reads `a` once, in place, and converts as it loads. `x` and `c` are in
  // `precision`. Returns false, and does nothing, where product() on converted entries would be faster.
  [[nodiscard]] virtual bool thin_product(const StoredRows& a, Precision precision, Strided<const void> x,
                                          Strided<void> c, Arithmetic arithmetic) const = 0;

  // Whether an X of this shape had better be kept in Strips, for product_by_strips().
  [[nodiscard]] virtual bool prefers_strips(std::size_t depth, std::size_t columns) const = 0;
  // c = a times the columns of x from `first_column` on, where a strip must begin. The arithmetic is native.
  virtual void product_by_strips(const StoredRows& a, Precision precision, StripedX x, std::size_t first_column,
                                 Strided<void> c) const = 0;

  // sums += the transpose of `a` times `weights`, which are in `precision`. At most float32_run terms are added up
  // before they go into `sums`.
  virtual void add_transposed_product(const StoredRows& a, Precision precision, Strided<const void> weights,
                                      Strided<double> sums) const = 0;

  // c = a x, with `x` and `c` in `precision`.
  virtual void sparse_product(const SparseRun& a, Precision precision, Strided<const void> x, Strided<void> c,
                              Arithmetic arithmetic) const = 0;
  // sums += the transpose of `a` times `weights`, in float64. `sums` has a row for each column from `first_column` on,
  // and entries in other columns are skipped.
  virtual void add_transposed_sparse_product(const SparseRun& a, Precision precision, Strided<const void> weights,
                                             Strided<double> sums, std::size_t first_column) const = 0;
  // Converts the entries of `a` from column `first` on into `out`, whose elements are in `precision`.
  virtual void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out) const = 0;
};

std::string simd_target_name();  // the instruction set of our own kernels, such as "AVX2"

// These are in a library of their own, which only agents link, so that a client loads no BLAS.
const Device& cpu_device();
void use_single_threaded_blas();  // call it before the first product
std::string blas_kernel_name();   // the one that OpenBLAS chose for this CPU, such as "Haswell"

}  // namespace prorata
