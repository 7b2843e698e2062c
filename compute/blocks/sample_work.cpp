#include "compute/blocks/sample_work.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/random.hpp"
#include "compute/blocks/sparse.hpp"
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

Batch sample_sparse_batch(Storage storage, Precision precision, std::size_t rows, std::size_t depth,
                          std::size_t columns, std::size_t row_entries, bool is_transposed) {
  Random random(rows);
  std::vector<std::uint32_t> ends;
  std::vector<std::uint32_t> indices;
  while (ends.size() < rows) {
    const std::size_t count = std::min(random.below((2 * row_entries) + 1), depth);
    for (std::size_t i = 0; i < count; ++i)
      indices.push_back(static_cast<std::uint32_t>((i * (depth / count)) + random.below(depth / count)));
    ends.push_back(static_cast<std::uint32_t>(indices.size()));
  }
  const std::size_t bytes = SparseBlock::bytes_for(storage, rows, indices.size());
  const std::size_t x_rows = is_transposed ? rows : depth;
  Batch batch{
      .blocks = {whole_numbers(storage, bytes / size_of(storage))},
      .format = {storage, rows, depth, 0, bytes},
      .x = {whole_numbers(storage_of(precision), x_rows * columns).share(), precision, x_rows, columns},
      .result = is_transposed ? zero_matrix(Precision::float64, depth, columns) : zero_matrix(precision, rows, columns),
      .is_transposed = is_transposed,
      .heights = {rows}};
  const SparseBlock block(batch.format, batch.blocks.front().span());
  std::ranges::copy(ends, block.ends.begin());
  std::ranges::copy(indices, block.columns.begin());
  return batch;
}

Batch repeated(Batch sample, std::size_t blocks) {
  while (sample.blocks.size() < blocks) {
    const Bytes copy = Bytes::allocate(sample.format.bytes());
    std::ranges::copy(sample.blocks.front().span(), copy.data());
    sample.blocks.push_back(copy);
  }
  if (sample.format.is_sparse()) sample.heights.resize(blocks, sample.format.rows);
  const std::size_t rows = blocks * sample.format.rows;
  const Precision precision = sample.x.precision;
  if (sample.is_transposed) {
    sample.x = {whole_numbers(storage_of(precision), rows * sample.x.columns).share(), precision, rows,
                sample.x.columns};
  } else {
    sample.result = zero_matrix(precision, rows, sample.x.columns);
  }
  return sample;
}

double sample_error(const Batch& batch, RowRange rows) {
  const BlockFormat& format = batch.format;
  const std::size_t columns = batch.x.columns;
  std::vector<double> x(batch.x.rows * columns);
  gather({batch.x.view()}, {{0, batch.x.rows}, 0, columns}, x.data());
  std::vector<double> exact(rows.count * columns);
  std::vector<double> a;
  for (std::size_t block = 0; block < batch.blocks.size(); ++block) {
    const RowRange of_block{block * format.rows, format.rows};
    const RowRange used = batch.is_transposed ? of_block : overlap(of_block, rows);
    if (used.count == 0) continue;
    const Range terms = batch.is_transposed ? rows : Range{0, format.columns};
    a.resize(used.count * terms.count);
    format.kind().expand(format, batch.blocks[block],
                         {{used.first - of_block.first, used.count}, terms.first, terms.count}, a.data());
    for (std::size_t entry = 0; entry < a.size(); ++entry) {
      std::size_t to = used.first + (entry / terms.count);
      std::size_t from = terms.first + (entry % terms.count);
      if (batch.is_transposed) std::swap(to, from);
      for (std::size_t j = 0; j < columns; ++j)
        exact[((to - rows.first) * columns) + j] += a[entry] * x[(from * columns) + j];
    }
  }
  std::vector<double> found(exact.size());
  gather({batch.result.view()}, {rows, 0, columns}, found.data());
  double largest = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    if (std::isnan(found[i])) return infinity;
    if (found[i] != exact[i]) largest = std::max(largest, std::abs(found[i] - exact[i]) / exact[i]);
  }
  return largest;
}

bool seems_right(const Batch& batch) {
  const double error = std::max(sample_error(batch, {0, 1}), sample_error(batch, {batch.result.rows - 1, 1}));
  return error <= 64 * epsilon_of(batch.x.precision);
}

Batch with_x_in_strips(Batch batch) {
  const Matrix plain = std::exchange(batch.x, allocate_matrix(batch.x.precision, batch.x.rows, batch.x.columns));
  batch.x_strips.emplace(Strips{plain.rows, plain.columns * size_of(plain.precision)})
      .pack(bytes_of(plain).span(), 0, batch.x.elements<std::byte>());
  return batch;
}

Batch as_in_a_job(const Batch& batch, const Device& device) {
  return strips_for(batch.format, batch.x, batch.arithmetic, device) ? with_x_in_strips(batch) : batch;
}

Batch timing_batch(Precision precision, std::size_t threads, const Device& device) {
  return as_in_a_job(sample_batch(storage_of(precision), precision, 288 * threads, 512, 512), device);
}

}  // namespace prorata
