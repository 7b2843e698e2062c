#pragma once

#include "compute/kernels/device.hpp"

// The CPU's own kernels. They are written once, and Highway compiles them for each instruction set and picks the best
// that the machine has.
namespace prorata::simd {

// Whether thin_product() beats converting the rows and calling BLAS.
bool is_thin(const StoredRows& a, Precision precision, Precision sums, std::size_t columns);

// As in Device. Runs of a few hundred terms are summed in `sums`, and those sums in float64. The rows must have at
// least lanes() entries, and `sums` must hold their type.
void thin_product(const StoredRows& a, Precision precision, Precision sums, Strided<const void> x, Strided<void> c);

void widen(const StoredRows& a, std::size_t first, Precision precision, Strided<void> out);

std::size_t lanes(Precision precision);  // in one vector

// For tests and benchmarks: calls `action` under each instruction set that this machine can run, the best first.
void for_each_target(const std::function<void()>& action);

}  // namespace prorata::simd
