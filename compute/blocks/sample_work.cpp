#include "compute/blocks/sample_work.hpp"

#include "base/numbers.hpp"
#include "base/random.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {
namespace {

// Numbers from 0 to 15, which every storage type holds.
Bytes whole_numbers(Storage storage, std::size_t count) {
  constexpr std::size_t period = 8191;
  Random random(count);
  std::vector<double> values(std::min(count, period));
  for (double& value : values) value = real(random.below(16));
  Bytes bytes = Bytes::allocate(count * size_of(storage));
  for (const auto [first, some] : split({0, count}, period))
    store_as(storage, std::span(values).first(some), 1, bytes.data() + (first * size_of(storage)));
  return bytes;
}

}  // namespace

Batch sample_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns) {
  return {.blocks = {whole_numbers(storage, rows * depth)},
          .format = {storage, rows, depth},
          .x = {whole_numbers(storage_of(precision), depth * columns).share(), precision, depth, columns},
          .result = zero_matrix(precision, rows, columns)};
}

Batch sample_transposed_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth,
                              std::size_t columns) {
  return {.blocks = {whole_numbers(storage, rows * depth)},
          .format = {storage, rows, depth},
          .x = {whole_numbers(storage_of(precision), rows * columns).share(), precision, rows, columns},
          .result = zero_matrix(Precision::float64, depth, columns),
          .is_transposed = true};
}

Batch timing_batch(Precision precision, std::size_t threads) {
  return sample_batch(storage_of(precision), precision, 384 * threads, 512, 384);
}

}  // namespace prorata
