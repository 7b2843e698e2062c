#include "agent/daemon/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <semaphore>

#include "agent/daemon/workers.hpp"
#include "agent/jobs/batch_size.hpp"
#include "base/numbers.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/kernels/device.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

// Odd sizes reach the kernels' edge cases. A short row goes to BLAS even if X is a vector.
void test_product(Storage storage, Precision precision, std::size_t depth, std::size_t columns) {
  const Batch batch = sample_batch(storage, precision, storage == storage_of(precision) ? 67 : 7, depth, columns);
  const Batch transposed = sample_transposed_batch(storage, precision, 11, depth / 8, columns);
  Batch in_strips = batch;
  in_strips.result = zero_matrix(precision, batch.result.rows, columns);
  multiply(with_x_in_strips(in_strips));
  const std::array batches{batch, transposed, sample_sparse_batch(storage, precision, 5, 37, columns, 9),
                           sample_sparse_batch(storage, precision, 5, 37, columns, 9, true)};
  for (const Batch& each : batches) multiply(each);
  if (is_exact(in_strips) && std::ranges::all_of(batches, is_exact)) return;
  throw Error(fmt::format(
      "this machine computes wrong {} products ({} entries, {} columns), with OpenBLAS's {} kernel or prorata's "
      "for {}; set OPENBLAS_CORETYPE to an older kernel, such as Haswell or Nehalem, or test the machine",
      name_of(precision), name_of(storage), columns, blas_kernel_name(), simd_target_name()));
}

}  // namespace

void test_kernels() {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const Storage storage : all_storages) {
      for (const std::size_t columns : {1U, 14U, 131U}) test_product(storage, precision, 1031, columns);
      test_product(storage, precision, 13, 1);
    }
  }
}

Rates measure_rates(std::size_t threads, double cores) {
  std::binary_semaphore finished(0);
  Workers workers(threads, 1, 0, [&] { finished.release(); });
  // Uses CPU time, because other agents may be starting on the same cores. Real batches will reveal lasting contention.
  const auto best_rate = [&](const Batch& batch) {
    double best_seconds = infinity;
    for (int run = 0; run < 6; ++run) {
      const std::clock_t started = std::clock();
      workers.start(batch);
      finished.acquire();
      best_seconds = std::min(best_seconds, static_cast<double>(std::clock() - started + 1) / CLOCKS_PER_SEC);
      workers.take_finished();
    }
    return cores * work_of_call(batch) / best_seconds;
  };

  constexpr std::size_t beyond_cache_bytes = 48 * mebibyte;
  constexpr std::size_t vector_depth = 4096;
  Rates rates{};
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const std::size_t vector_rows = beyond_cache_bytes / vector_depth / size_of(precision);
    const auto measure = [&](const Batch& batch) {
      rates.at(static_cast<std::size_t>(work_kind(precision, batch.x.columns))) = best_rate(batch);
    };
    Batch large = sample_batch(storage_of(precision), precision, vector_rows, vector_depth, 1);
    measure(large);
    // With 16 columns, memory and arithmetic take about equally long.
    large.x = sample_batch(storage_of(precision), precision, 1, vector_depth, 16).x;
    large.result = zero_matrix(precision, vector_rows, 16);
    measure(large);
    measure(timing_batch(precision, threads));
  }
  // One block many times over, since it is the scattered reads of X that bound a sparse product.
  constexpr std::size_t sparse_rows = 2048;
  Batch sparse = sample_sparse_batch(Storage::float64, Precision::float64, sparse_rows, 16384, 8, 32);
  sparse.blocks.resize(8 * threads, sparse.blocks.front());
  sparse.heights.resize(sparse.blocks.size(), sparse_rows);
  sparse.result = zero_matrix(Precision::float64, sparse.blocks.size() * sparse_rows, sparse.x.columns);
  rates.at(static_cast<std::size_t>(WorkKind::sparse)) = best_rate(sparse);
  return rates;
}

}  // namespace prorata
