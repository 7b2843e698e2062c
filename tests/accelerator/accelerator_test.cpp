// These run on the machine's first OpenCL device: a GPU if it has one, and otherwise PoCL.
#include "compute/accelerator/accelerator.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "compute/accelerator/devices.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/blocks/sparse.hpp"
#include "compute/kernels/storage.hpp"
#include "tests/support/matrices.hpp"

namespace prorata::test {
namespace {

constexpr std::array both_precisions{Precision::float64, Precision::float32};

// One for all tests, since each has to load its kernels. So small a budget makes it cut products into many tiles.
Accelerator& shared_accelerator() {
  static Accelerator accelerator(open_device(0), 4 * mebibyte);
  return accelerator;
}

Batch dense_sample(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns,
                   bool is_transposed) {
  return (is_transposed ? sample_transposed_batch : sample_batch)(storage, precision, rows, depth, columns);
}

void check_exact(const Batch& batch, Accelerator& accelerator = shared_accelerator()) {
  INFO(std::string(name_of(batch.format.storage)), " in ", std::string(name_of(batch.x.precision)), ": ", batch.rows(),
       " x ", batch.depth(), " by ", batch.x.columns, ", transposed: ", batch.is_transposed);
  accelerator.multiply(batch);
  CHECK(is_exact(batch));
}

// The matrix in blocks of `block_rows`, times x.
Batch batch_of(const Matrix& a, Storage storage, std::size_t block_rows, const Matrix& x, bool is_transposed) {
  Batch batch{.blocks = {},
              .format = {storage, block_rows, a.columns},
              .x = x,
              .result = is_transposed ? zero_matrix(Precision::float64, a.columns, x.columns)
                                      : zero_matrix(x.precision, a.rows, x.columns),
              .is_transposed = is_transposed};
  std::vector<double> values(block_rows * a.columns);
  for (const RowRange rows : split({0, a.rows}, block_rows)) {
    gather({a.view()}, {rows, 0, a.columns}, values.data());
    store_as(storage, values, 1, batch.blocks.emplace_back(Bytes::allocate(batch.format.bytes())).data());
  }
  return batch;
}

// In units of the bound that the sink's check allows a multiple of.
double rounding_error(const Batch& batch, const Matrix& a) {
  shared_accelerator().multiply(batch);
  if (!batch.is_transposed) return scaled_error(batch.result, a.view(), batch.x.view());
  const Matrix rounded = matrix_of(batch.x.precision, batch.result.rows, batch.result.columns,
                                   [&](std::size_t i, std::size_t j) { return element_at(batch.result.view(), i, j); });
  return transposed_error(rounded, a.view(), batch.x.view());
}

}  // namespace

TEST_CASE("dense kernels are exact for every type, width and alignment") {
  for (const Storage storage : all_storages) {
    for (const Precision precision : both_precisions) {
      for (const std::size_t columns : {1U, 3U, 8U, 21U, 45U}) {
        for (const bool is_transposed : {false, true}) {
          // Rows that are not padded, rows that are, and rows of whole vectors.
          for (const std::size_t depth : {1U, 13U, 517U, 64U})
            check_exact(repeated(dense_sample(storage, precision, 7, depth, columns, is_transposed), 3));
        }
      }
    }
  }
}

TEST_CASE("long sums are cut into slices, and large products into tiles") {
  for (const Precision precision : both_precisions) {
    for (const std::size_t columns : {1U, 5U, 33U}) {
      for (const bool is_transposed : {false, true}) {
        check_exact(dense_sample(Storage::int8, precision, 3, 70'001, columns, is_transposed));
        check_exact(repeated(dense_sample(Storage::uint8, precision, 9'001, 5, columns, is_transposed), 4));
      }
    }
    check_exact(dense_sample(Storage::int8, Precision::float64, 2, 600'000, 1, false));
    check_exact(repeated(dense_sample(storage_of(precision), precision, 60, 2'100, 40, false), 5));
  }
}

TEST_CASE("sparse kernels are exact for every type and width, and for rows of any length") {
  for (const Storage storage : all_storages) {
    for (const Precision precision : both_precisions) {
      for (const std::size_t columns : {1U, 3U, 40U}) {
        for (const bool is_transposed : {false, true}) {
          for (const std::size_t row_entries : {0U, 3U, 200U})
            check_exact(
                repeated(sample_sparse_batch(storage, precision, 9, 431, columns, row_entries, is_transposed), 3));
        }
      }
    }
  }
}

TEST_CASE("sparse blocks of one batch may differ in height") {
  for (const bool is_transposed : {false, true}) {
    Batch batch = repeated(sample_sparse_batch(Storage::float32, Precision::float64, 6, 50, 2, 4, is_transposed), 2);
    // The second block keeps its size, and gets one row with one entry.
    const SparseBlock low(batch.format.with_rows(1), batch.blocks[1].span());
    low.columns[0] = 17;
    low.ends[0] = 1;
    batch.heights[1] = 1;
    (is_transposed ? batch.x : batch.result) = rows_of(is_transposed ? batch.x : batch.result, {0, 7});
    Batch on_cpu = batch;
    on_cpu.result = zero_matrix(Precision::float64, batch.result.rows, 2);
    multiply(on_cpu);
    shared_accelerator().multiply(batch);
    CHECK(std::ranges::equal(bytes_of(batch.result).span(), bytes_of(on_cpu.result).span()));
  }
}

TEST_CASE("entries are scaled by the format's shift, and extended arithmetic gives the same exact result") {
  for (const std::size_t columns : {2U, 40U}) {
    for (const bool is_transposed : {false, true}) {
      for (Batch batch : {dense_sample(Storage::int8, Precision::float32, 5, 40, columns, is_transposed),
                          sample_sparse_batch(Storage::int8, Precision::float32, 5, 40, columns, 6, is_transposed)}) {
        batch.format.shift = 3;
        check_exact(batch);
        batch.result = zero_matrix(batch.result.precision, batch.result.rows, columns);
        batch.arithmetic = Arithmetic::extended;
        check_exact(batch);
      }
    }
  }
}

TEST_CASE("a transposed product is added to its result, and so is each panel after the first") {
  const Batch twice = sample_transposed_batch(Storage::float16, Precision::float32, 9, 11, 2);
  check_exact(twice);
  const double once = element_at(twice.result.view(), 10, 1);
  shared_accelerator().multiply(twice);
  CHECK(element_at(twice.result.view(), 10, 1) == 2 * once);

  for (const Precision precision : both_precisions) {
    for (const std::size_t columns : {3U, 50U}) {
      const Batch whole = sample_batch(storage_of(precision), precision, 6, 301, columns);
      const Matrix sums = precision == Precision::float32 ? zero_matrix(Precision::float64, 6, columns) : Matrix{};
      for (const RowRange rows : split({0, 301}, 77)) {
        Batch panel = whole;
        panel.x = rows_of(whole.x, rows);
        panel.panel = {rows.first, sums};
        shared_accelerator().multiply(panel);
      }
      CHECK(is_exact(whole));
    }
  }
}

TEST_CASE("rounding errors are small on signed entries, and do not grow with the length of a sum") {
  Random random(1);
  for (const Precision precision : both_precisions) {
    for (const std::size_t columns : {1U, 6U, 34U}) {
      INFO(std::string(name_of(precision)), " by ", columns);
      for (const Storage storage : {storage_of(precision), Storage::float16, Storage::int8, Storage::int16}) {
        const Matrix a = random_entries(random, storage, precision, 12, 700);
        CHECK(rounding_error(batch_of(a, storage, 4, random_matrix(random, precision, 700, columns), false), a) < 2);
        CHECK(rounding_error(batch_of(a, storage, 4, random_matrix(random, precision, 12, columns), true), a) < 2);
      }
      // Equal terms are the worst case, since their errors do not cancel. One plain loop would be off by over 1,000.
      const Matrix x = constant_matrix(precision, 40'000, columns, 0.7);
      const Matrix long_rows = constant_matrix(precision, 2, x.rows, 0.3);
      const Matrix tall = constant_matrix(precision, x.rows, 2, 0.3);
      CHECK(rounding_error(batch_of(long_rows, storage_of(precision), 2, x, false), long_rows) < 64);
      CHECK(rounding_error(batch_of(tall, storage_of(precision), 4'000, x, true), tall) < 64);
    }
  }
}

TEST_CASE("each sum of a transposed sparse product is accurate, however small beside the others") {
  constexpr std::array scales{1e-15, 0.0, 1.0, 1e15};
  for (const Precision precision : both_precisions) {
    Batch batch = sample_sparse_batch(Storage::float32, precision, 3000, 20, scales.size(), 5, true);
    const SparseBlock block(batch.format, batch.blocks.front().span());
    for (std::size_t entry = 0; entry < block.ends.back(); ++entry)
      batch.blocks.front().as<float>()[entry] *= static_cast<float>(scales.at(block.columns[entry] % scales.size()));
    Random random(2);
    batch.x = matrix_of(precision, 3000, scales.size(),
                        [&](std::size_t /*row*/, std::size_t column) { return random.uniform() * scales.at(column); });
    shared_accelerator().multiply(batch);
    CHECK(sample_error(batch, {0, 20}) < (precision == Precision::float32 ? 1 : 32) * epsilon_of(precision));
  }
}

TEST_CASE("blocks are copied once, and leave the device with their owner or beyond the budget") {
  Accelerator accelerator(open_device(0), mebibyte);
  const auto fresh = [] { return repeated(sample_batch(Storage::float32, Precision::float32, 25, 1024, 1), 4); };
  const std::size_t batch_bytes = std::size_t{4} * 25 * 1024 * 4;
  {
    const Batch kept = fresh();
    accelerator.preload(kept);
    CHECK(accelerator.blocks().bytes() == batch_bytes);
    check_exact(kept, accelerator);
    Batch reversed = kept;
    std::ranges::reverse(reversed.blocks);
    check_exact(reversed, accelerator);
    CHECK(accelerator.blocks().bytes_copied() == batch_bytes);

    const std::array others{fresh(), fresh()};
    for (const Batch& other : others) check_exact(other, accelerator);
    CHECK(accelerator.blocks().bytes() <= mebibyte);
    check_exact(kept, accelerator);
    CHECK(accelerator.blocks().bytes_copied() > 3 * batch_bytes);
  }
  accelerator.release_unused();
  CHECK(accelerator.blocks().bytes() == 0);
}

TEST_CASE("a new block at the address of an old one is copied anew") {
  Batch batch = sample_batch(Storage::int8, Precision::float32, 4, 8, 1);
  std::array<std::byte, 32> memory{};
  for (const int value : {1, 2}) {
    memory.fill(static_cast<std::byte>(value));
    batch.blocks = {Bytes(std::make_shared<int>(), memory)};
    check_exact(batch);
  }
}

TEST_CASE("a device that does not exist is refused, with a list of those that do") {
  CHECK_THROWS_WITH_AS(open_device(200), doctest::Contains("there is no device opencl:200; choose from opencl:0 ("),
                       InputError);
}

}  // namespace prorata::test
