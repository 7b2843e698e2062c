#include "agent/daemon/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <semaphore>

#include "agent/daemon/workers.hpp"
#include "agent/sample_work.hpp"
#include "base/numbers.hpp"
#include "compute/kernels/device.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

bool is_right(const Batch& batch) {
  const MatrixView a = row_major(batch.blocks.front().data(), batch.x.precision, batch.format.rows, batch.x.rows);
  return with_element_type(a.precision, [&]<typename T> {
    for (std::size_t row = 0; row < a.rows; ++row) {
      std::vector<T> sums(batch.x.columns);
      for (std::size_t inner = 0; inner < a.columns; ++inner) {
        const auto factor = static_cast<T>(element_at(a, row, inner));
        for (std::size_t j = 0; j < sums.size(); ++j)
          sums[j] += factor * batch.x.elements<T>()[(inner * sums.size()) + j];
      }
      if (!std::equal(sums.begin(), sums.end(), batch.result.elements<T>() + (row * sums.size()))) return false;
    }
    return true;
  });
}

}  // namespace

void test_blas() {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const std::size_t columns : {1U, 131U}) {
      // Odd sizes reach the kernels' edge cases, and the depth spans more than one of their panels.
      const Batch batch = sample_batch(precision, 67, 523, columns);
      multiply(batch);
      if (is_right(batch)) continue;
      throw Error(
          fmt::format("OpenBLAS's {} kernel computes wrong {} products on this machine; set "
                      "OPENBLAS_CORETYPE to an older one, such as Haswell or Nehalem",
                      blas_kernel_name(), name_of(precision)));
    }
  }
}

Rates measure_rates(std::size_t threads, double cores) {
  std::binary_semaphore finished(0);
  Workers workers(threads, 1, [&] { finished.release(); });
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
    return cores * work_of_call(batch.result.rows, batch.x.rows, batch.x.columns) / best_seconds;
  };

  constexpr std::size_t beyond_cache_bytes = 48 * mebibyte;
  constexpr std::size_t vector_depth = 4096;
  Rates rates{};
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const std::size_t vector_rows = beyond_cache_bytes / vector_depth / size_of(precision);
    rates.at(static_cast<std::size_t>(work_kind(precision, 1))) =
        best_rate(sample_batch(precision, vector_rows, vector_depth, 1));
    rates.at(static_cast<std::size_t>(work_kind(precision, 2))) = best_rate(timing_batch(precision, threads));
  }
  return rates;
}

}  // namespace prorata
