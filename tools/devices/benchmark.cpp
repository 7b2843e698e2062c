#include "tools/devices/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/statistics.hpp"
#include "base/time.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/blocks/sparse.hpp"

namespace prorata::benchmark {
namespace {

constexpr std::size_t wide_columns = 1024;

// Of five samples. In each, enough launches follow each other that waiting for the last does not count.
double median_seconds(const std::function<void()>& launch, const std::function<void()>& finish) {
  const auto sample = [&](std::size_t launches) {
    const Instant started = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < launches; ++i) launch();
    finish();
    return to_seconds(std::chrono::steady_clock::now() - started) / real(launches);
  };
  sample(1);  // this compiles the kernels
  const auto launches = static_cast<std::size_t>(std::clamp(0.02 / sample(1), 1.0, 20.0));
  std::array<double, 5> samples{};
  std::ranges::generate(samples, [&] { return sample(launches); });
  std::ranges::sort(samples);
  return quantile(samples, 0.5);
}

Batch one_block_of(const KernelCase& of) {
  constexpr std::size_t dense_depth = 4096;
  constexpr std::size_t dense_rows = 64;
  if (of.is_sparse) return sample_sparse_batch(of.storage, of.precision, 2048, 65536, of.columns, 32, of.is_transposed);
  return (of.is_transposed ? sample_transposed_batch : sample_batch)(of.storage, of.precision, dense_rows, dense_depth,
                                                                     of.columns);
}

void require_right(const Batch& batch, const KernelCase& of, const char* whose) {
  if (seems_right(batch)) return;
  throw Error(
      fmt::format("{} got a wrong {} product of {} entries and {} columns; update the driver, or test the device",
                  whose, name_of(of.precision), name_of(of.storage), of.columns));
}

}  // namespace

std::vector<KernelCase> kernel_cases() {
  using enum Storage;
  constexpr std::array<std::pair<Storage, Precision>, 5> types{{{float64, Precision::float64},
                                                                {float32, Precision::float32},
                                                                {float16, Precision::float32},
                                                                {int8, Precision::float32},
                                                                {int8, Precision::float64}}};
  std::vector<KernelCase> cases;
  for (const std::size_t columns : std::array<std::size_t, 4>{1, 4, 16, wide_columns}) {
    for (const auto& [storage, precision] : types) {
      for (const bool is_transposed : {false, true}) cases.push_back({storage, precision, columns, is_transposed});
    }
  }
  for (const std::size_t columns : {1U, 8U}) {
    for (const auto& [storage, precision] : std::span(types).first(2)) {
      for (const bool is_transposed : {false, true})
        cases.push_back({storage, precision, columns, is_transposed, true});
    }
  }
  return cases;
}

double measure_bandwidth(Runtime& runtime, std::size_t bytes) {
  constexpr std::size_t item_bytes = 16;
  const std::size_t items = std::min(bytes / 2, runtime.info().buffer_bytes_max) / item_bytes;
  const DeviceBuffer from = runtime.allocate(items * item_bytes);
  const DeviceBuffer to = runtime.allocate(items * item_bytes);
  runtime.clear(from, items * item_bytes);
  return real(2 * items * item_bytes) /
         median_seconds([&] { runtime.launch(Precision::float32, "copy", items, {from, to, items}); },
                        [&] { runtime.finish(); });
}

std::optional<KernelTime> time_kernel(Accelerator& accelerator, const Cublas* cublas, const KernelCase& of,
                                      std::size_t bytes) {
  const Batch sample = one_block_of(of);
  // A wide product is bound by arithmetic, so it gets as many entries in every type.
  if (of.columns == wide_columns) bytes = bytes / 2 * size_of(of.storage) / sizeof(double);
  const Batch batch = repeated(sample, std::max<std::size_t>(bytes / sample.format.bytes(), 1));
  if (!accelerator.can_multiply(batch)) return std::nullopt;
  KernelTime time{.bytes = real(batch.blocks.size() * batch.format.bytes()),
                  .flops = 2 * real(batch.blocks.size() * batch.format.entries()) * real(of.columns),
                  .cublas_seconds = {}};
  {
    const std::unique_ptr<DeviceProduct> product = accelerator.prepare(batch);
    time.seconds = median_seconds([&] { product->launch(); }, [&] { accelerator.runtime().finish(); });
    product->collect();
  }
  require_right(batch, of, "the device");
  if (cublas == nullptr || !Cublas::can_multiply(batch)) return time;
  cublas->multiply(
      batch, [&](const auto& launch, const auto& finish) { time.cublas_seconds = median_seconds(launch, finish); });
  require_right(batch, of, "cuBLAS");
  return time;
}

}  // namespace prorata::benchmark
