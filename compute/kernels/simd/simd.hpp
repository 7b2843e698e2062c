#pragma once

#include "compute/kernels/device.hpp"

// The CPU's own kernels. They are written once, and Highway compiles them for each instruction set and picks the best
// that the machine has.
namespace prorata::simd {

// Whether thin_product() or vector_product() beats converting the rows and calling BLAS.
bool is_thin(const StoredRows& a, Precision precision, Precision sums, std::size_t columns);

// As in Device. Runs of a few hundred terms are summed in `sums`, and those sums in float64. The rows must have at
// least lanes() entries, and `sums` must hold their type.
void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c);
// The same, but faster, for an x of one column.
void vector_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c);

// Whether wide_product() beats BLAS.
bool is_wide(std::size_t depth, std::size_t columns);
// As Device::product_by_strips().
void wide_product(const StoredRows& a, Precision precision, StripedX x, std::size_t first_column, Strided<void> c);

void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out);

// sums += the transpose of `a` times `weights`, which are in `precision`. The rows must be long enough.
void add_transposed_product(const StoredRows& a, Precision precision, Strided<const void> weights,
                            Strided<double> sums);
std::size_t transposed_columns_min(Precision precision);

// As in Device, with the terms added up in `sums`. Whatever the indices are, they touch no memory but their operands'.
void sparse_product(const SparseRun& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c);
void add_transposed_sparse_product(const SparseRun& a, Precision precision, Strided<const void> weights,
                                   Strided<double> sums, std::size_t first_column);

struct RowSize {
  double square = 0;  // of the norm
  double least = 0;   // the size of the smallest entry that is not zero; infinity if there is none, and for integers
};
RowSize measure(Storage storage, const void* entries, std::size_t count);

// How a line's entries differ from its first one, which is a good enough guess at their mean to keep the sums small.
struct Deviations {
  double first = 0;
  double sum = 0;
  double squares = 0;
};
// `run` has at least one row and one column.
void deviations_of_columns(Storage storage, const RowRun& run, std::size_t columns, Deviations* out);
void deviations_of_rows(Storage storage, const RowRun& run, std::size_t columns, Deviations* out);

struct Addend {
  const void* entries = nullptr;
  double factor = 1;
};
// Writes the sum of runs of `count` entries, each times its factor. `to` is `from` or its parity's type, and `count` at
// least the lanes of float32.
void combine(Storage from, std::span<const Addend> addends, std::size_t count, Storage to, void* out);

// sums += the transpose of `weights` times `rows`. `weights` has three columns, and `sums` three rows.
void add_weighted_rows(Strided<const double> weights, Precision precision, const void* rows, Strided<double> sums);

std::size_t lanes(Precision precision);  // in one vector

// For tests and benchmarks: calls `action` under each instruction set that this machine can run, the best first.
void for_each_target(const std::function<void()>& action);

}  // namespace prorata::simd
