#include "agent/daemon/device_calibration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/jobs/batch_size.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {
namespace {

[[noreturn]] void refuse_device(const Accelerator& accelerator, const Batch& batch) {
  throw Error(fmt::format(
      "{} ({}) computes wrong {} products ({} entries, {} columns); update its driver and CLBlast, or test the device",
      accelerator.info().id, accelerator.info().name, name_of(batch.x.precision), name_of(batch.format.storage),
      batch.x.columns));
}

// Odd sizes reach the kernels' edge cases, and the long sums are cut into slices.
std::vector<Batch> device_samples(Storage storage, Precision precision, std::size_t columns) {
  return {repeated(sample_batch(storage, precision, 7, 1031, columns), 2),
          sample_batch(storage, precision, 3, 13, columns),
          sample_transposed_batch(storage, precision, 11, 531, columns),
          sample_transposed_batch(storage, precision, 8209, 3, columns),
          sample_sparse_batch(storage, precision, 5, 37, columns, 9),
          sample_sparse_batch(storage, precision, 5, 37, columns, 9, true)};
}

// The first run also copies the blocks, so it is never the best.
double best_device_seconds(Accelerator& accelerator, const Batch& batch) {
  double best = infinity;
  for (int run = 0; run < 4; ++run) {
    const Instant started = std::chrono::steady_clock::now();
    accelerator.multiply(batch);
    best = std::min(best, to_seconds(std::chrono::steady_clock::now() - started));
  }
  // CLBlast has other kernels for large products than for those of the self-test.
  if (!seems_right(batch)) refuse_device(accelerator, batch);
  return best;
}

// Devices differ a thousandfold in speed, so the batch grows until it takes long enough to time.
std::optional<double> device_rate(Accelerator& accelerator, const Batch& block, std::size_t bytes_max,
                                  double launch_seconds) {
  constexpr double long_enough = 20e-3;
  constexpr std::size_t growth = 4;
  const std::size_t blocks_max = std::max<std::size_t>(bytes_max / block.format.bytes(), 1);
  std::optional<double> rate;
  for (std::size_t blocks = 1;; blocks = std::min(blocks * growth, blocks_max)) {
    const Batch batch = repeated(block, blocks);
    if (!accelerator.can_multiply(batch)) return rate;
    const double seconds = best_device_seconds(accelerator, batch);
    rate = work_of_call(batch) / std::max(seconds - launch_seconds, seconds / 2);
    if (seconds >= long_enough || blocks == blocks_max) return rate;
  }
}

}  // namespace

RateModel DeviceRates::beside(Rates cpu) const {
  for (std::size_t kind = 0; kind < work_kinds; ++kind) cpu.at(kind) = by_kind.at(kind).value_or(cpu.at(kind));
  return RateModel::of_accelerator(cpu, launch_seconds,
                                   by_kind.at(static_cast<std::size_t>(WorkKind::matrix64)).has_value());
}

void test_device(Accelerator& accelerator, const StartProgress& progress) {
  for (const Precision precision : {Precision::float32, Precision::float64}) {
    for (const std::size_t columns : {1U, 3U, 14U, 37U}) {
      progress(fmt::format("compiling and testing its {} kernels", name_of(precision)));
      for (const Storage storage : all_storages) {
        for (const Batch& batch : device_samples(storage, precision, columns)) {
          if (!accelerator.can_multiply(batch)) continue;
          accelerator.multiply(batch);
          if (!is_exact(batch)) refuse_device(accelerator, batch);
        }
      }
    }
  }
}

DeviceRates measure_device(Accelerator& accelerator, std::size_t bytes_max, const StartProgress& progress) {
  constexpr std::size_t depth = 4096;
  bytes_max = std::min(bytes_max, 512 * mebibyte);  // ten times the largest caches
  DeviceRates rates{
      .by_kind = {},
      .launch_seconds = best_device_seconds(accelerator, sample_batch(Storage::float32, Precision::float32, 1, 1, 1))};
  const auto measure = [&](const Batch& block) {
    progress("timing its kernels");
    rates.by_kind.at(static_cast<std::size_t>(work_kind(block))) =
        device_rate(accelerator, block, bytes_max, rates.launch_seconds);
  };
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const std::size_t columns : {1U, 16U, 512U})
      measure(sample_batch(storage_of(precision), precision, 64, depth, columns));
  }
  measure(sample_sparse_batch(Storage::float64, Precision::float64, 2048, 16384, 8, 32));
  return rates;
}

}  // namespace prorata
