#include "compute/kernels/complex.hpp"

#include <tuple>

namespace prorata {

Interleaved interleaved(const MatrixView& matrix) {
  if (matrix.is_complex && (matrix.column_stride == 1 || matrix.columns == 1)) {
    MatrixView view = parts_of(matrix, false);
    view.columns *= 2;
    view.column_stride = 1;
    return {.view = view};
  }
  const Matrix copy = zero_matrix(matrix.precision, matrix.rows, 2 * matrix.columns);
  const std::ptrdiff_t stride = matrix.is_complex ? 1 : 2;
  copy_to({matrix}, copy.data.get(), stride * static_cast<std::ptrdiff_t>(matrix.columns), stride);
  return {.view = copy.view(), .copy = copy};
}

Matrix as_complex(Matrix interleaved) {
  interleaved.columns /= 2;
  interleaved.is_complex = true;
  return interleaved;
}

Matrix factor_for_interleaved(const MatrixView& x) {
  const Matrix factor = allocate_matrix(x.precision, 2 * x.rows, 2 * x.columns);
  copy_to({interleaved(x).view}, factor.data.get(), static_cast<std::ptrdiff_t>(2 * factor.columns));
  with_element_type(x.precision, [&]<typename T> {
    for (std::size_t row = 0; row < factor.rows; row += 2) {
      T* const plain = factor.elements<T>() + (row * factor.columns);
      T* const turned = plain + factor.columns;
      for (std::size_t i = 0; i < factor.columns; i += 2)
        std::tie(turned[i], turned[i + 1]) = std::pair(-plain[i + 1], plain[i]);
    }
  });
  return factor;
}

Matrix transposed_product_from(const Matrix& of_interleaved) {
  const std::size_t width = of_interleaved.columns;
  const Matrix product = allocate_matrix(of_interleaved.precision, of_interleaved.rows / 2, width);
  with_element_type(product.precision, [&]<typename T> {
    for (std::size_t row = 0; row < product.rows; ++row) {
      const T* const of_real = of_interleaved.elements<T>() + (2 * row * width);
      const T* const of_imaginary = of_real + width;
      T* const to = product.elements<T>() + (row * width);
      for (std::size_t i = 0; i < width; i += 2) {
        to[i] = of_real[i] - of_imaginary[i + 1];
        to[i + 1] = of_real[i + 1] + of_imaginary[i];
      }
    }
  });
  return as_complex(product);
}

void conjugate(const Matrix& complex) {
  with_element_type(complex.precision, [&]<typename T> {
    for (std::size_t i = 0; i < complex.rows * complex.columns; ++i) complex.elements<T>()[(2 * i) + 1] *= -1;
  });
}

}  // namespace prorata
