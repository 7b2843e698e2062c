#include "agent/sample_work.hpp"

#include "base/random.hpp"

namespace prorata {
namespace {

Matrix whole_numbers(Precision precision, std::size_t rows, std::size_t columns) {
  Matrix matrix = allocate_matrix(precision, rows, columns);
  Random random(rows);
  with_element_type(precision, [&]<typename T> {
    const std::span elements(matrix.elements<T>(), rows * columns);
    constexpr std::size_t period = 8191;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      elements[i] = i < period ? static_cast<T>(random.below(16)) - 8 : elements[i - period];
    }
  });
  return matrix;
}

}  // namespace

Batch sample_batch(Precision precision, std::size_t rows, std::size_t depth, std::size_t columns) {
  return {.blocks = {bytes_of(whole_numbers(precision, rows, depth))},
          .format = {precision, rows, depth},
          .x = whole_numbers(precision, depth, columns),
          .result = zero_matrix(precision, rows, columns)};
}

Batch timing_batch(Precision precision, std::size_t threads) {
  return sample_batch(precision, 384 * threads, 512, 384);
}

}  // namespace prorata
