#pragma once

#include <string>

#include "compute/kernels/elements.hpp"

// Dense products through OpenBLAS, on the calling thread.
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

// c = a x, or with `adds`, c += a x. T is float or double.
template <typename T>
void blas_product(Strided<const T> a, Strided<const T> x, Strided<T> c, bool adds);

// c = a x, with the terms added up in float64. If `sums` has data, it is set to the product, or with `adds` increased
// by it, and c becomes that total.
void blas_product_in_float64(Strided<const float> a, Strided<const float> x, Strided<float> c, Arithmetic arithmetic,
                             Strided<double> sums, bool adds);

// Call this before the first product.
void use_single_threaded_blas();

// The kernel that OpenBLAS chose for this CPU, such as "Haswell".
std::string blas_kernel_name();

}  // namespace prorata
