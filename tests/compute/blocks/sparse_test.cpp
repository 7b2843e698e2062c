#include "compute/blocks/sparse.hpp"

#include <doctest/doctest.h>

#include "compute/blocks/sample_work.hpp"
#include "compute/kernels/simd/simd.hpp"
#include "tests/support/matrices.hpp"

namespace prorata::test {
namespace {

Matrix expanded(const Batch& batch) {
  const BlockFormat& format = batch.format;
  const Matrix one = allocate_matrix(Precision::float64, format.rows, format.columns);
  format.kind().expand(format, batch.blocks.front(), {{0, format.rows}, 0, format.columns}, one.elements<double>());
  return matrix_of(Precision::float64, batch.rows(), format.columns, [&](std::size_t row, std::size_t column) {
    return element_at(one.view(), row % format.rows, column);
  });
}

// The entries are small whole numbers, so the product must be exact.
void check_product(const Batch& batch, std::size_t threads = 1) {
  for (const Rectangle& piece : split_batch(batch, threads)) multiply(batch, piece);
  const Matrix a = expanded(batch);
  CHECK(scaled_error(batch.result, batch.is_transposed ? a.view().transposed() : a.view(), batch.x.view()) == 0);
}

}  // namespace

TEST_CASE("sparse kernels are exact for every instruction set, type and width") {
  simd::for_each_target([] {
    for (const Storage storage :
         {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8}) {
      for (const Precision precision : {Precision::float64, Precision::float32}) {
        for (const std::size_t columns : {1U, 2U, 7U, 127U}) {
          INFO(simd_target_name(), ": ", std::string(name_of(storage)), " by ", columns);
          Batch batch = sample_sparse_batch(storage, precision, 9, 31, columns, 4);
          batch.format.shift = size_of(storage) <= 2 ? 3 : 0;
          check_product(batch);
          batch.arithmetic = Arithmetic::extended;
          check_product(batch);
          check_product(sample_sparse_batch(storage, precision, 9, 31, columns, 4, true));
        }
      }
    }
    check_product(sample_sparse_batch(Storage::int8, Precision::float32, 20, 900, 3, 400));  // several runs and groups
    check_product(sample_sparse_batch(Storage::float64, Precision::float64, 700, 5, 3, 1, true));
  });
}

TEST_CASE("threads share a sparse batch by rows or by columns") {
  for (const std::size_t threads : {2U, 5U}) {
    Batch batch = sample_sparse_batch(Storage::float32, Precision::float64, 11, 40, 2, 6);
    batch.blocks.resize(3, batch.blocks.front());
    batch.heights.resize(3, 11);
    batch.result = zero_matrix(Precision::float64, 33, 2);
    check_product(batch, threads);
    check_product(sample_sparse_batch(Storage::float32, Precision::float64, 3, 40, 20, 6), threads);
    check_product(sample_sparse_batch(Storage::float32, Precision::float64, 11, 40, 2, 6, true), threads);
    check_product(sample_sparse_batch(Storage::float32, Precision::float64, 3, 20000, 7, 60, true), threads);
  }
}

TEST_CASE("a sparse block is valid only if its rows end within it, and their columns ascend within the matrix") {
  const BlockFormat format{Storage::float64, 2, 5, 0, SparseBlock::bytes_for(Storage::float64, 2, 3)};
  const auto is_valid = [&](std::array<std::uint32_t, 2> ends, std::array<std::uint32_t, 3> columns) {
    const Bytes bytes = Bytes::allocate(format.bytes());
    const SparseBlock block(format, bytes.span());
    std::ranges::copy(ends, block.ends.begin());
    std::ranges::copy(columns, block.columns.begin());
    return format.kind().is_valid(format, bytes);
  };
  CHECK(is_valid({2, 3}, {1, 4, 0}));
  CHECK(is_valid({0, 0}, {9, 9, 9}));
  CHECK_FALSE(is_valid({2, 3}, {1, 5, 0}));
  CHECK_FALSE(is_valid({2, 3}, {1, 1, 0}));
  CHECK_FALSE(is_valid({2, 1}, {1, 4, 0}));
  CHECK_FALSE(is_valid({2, 4}, {1, 4, 0}));
}

}  // namespace prorata::test
