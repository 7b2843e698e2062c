#include "compute/accelerator/accelerator.hpp"

#include <algorithm>

#include "base/invariant.hpp"

namespace prorata {
namespace {

constexpr std::size_t tile_bytes_max = 256 * mebibyte;
constexpr std::size_t operand_entries_max = std::size_t{1} << 30;  // kernels and BLAS index them in 32 bits

Precision arithmetic_of(const Batch& batch) {
  const bool needs_float64 = batch.arithmetic == Arithmetic::extended || batch.format.storage == Storage::float64;
  return needs_float64 ? Precision::float64 : batch.x.precision;
}

}  // namespace

Accelerator::Accelerator(std::unique_ptr<Runtime> runtime, std::optional<std::size_t> budget)
    : runtime_(std::move(runtime)),
      budget_(budget.value_or(info().memory / 4 * 3)),
      blocks_(*runtime_, budget_),
      workspace_(*runtime_, std::min({tile_bytes_max, budget_ / 32, info().buffer_bytes_max})) {}

bool Accelerator::can_multiply(const Batch& batch) const {
  const Precision precision = arithmetic_of(batch);
  const bool has_fixed_point_sums = batch.is_transposed && batch.format.is_sparse();
  const auto fits = [&](std::size_t rows, std::size_t entry_bytes) {
    return rows * batch.x.columns <= std::min(operand_entries_max, info().buffer_bytes_max / entry_bytes);
  };
  return (info().has_float64 || precision == Precision::float32) && (info().has_atomics || !has_fixed_point_sums) &&
         can_hold(batch.format) && fits(batch.x.rows + kernel_layout::group_entries(precision), size_of(precision)) &&
         fits(batch.result.rows, size_of(precision) * (has_fixed_point_sums ? 2 : 1));
}

void Accelerator::preload(const Batch& batch, const std::stop_token& stop) {
  if (can_hold(batch.format)) blocks_.load(batch, stop);
}

std::unique_ptr<DeviceProduct> Accelerator::prepare(const Batch& batch) {
  invariant(can_multiply(batch) && !batch.x_strips);
  const Precision precision = arithmetic_of(batch);
  DeviceOperands operands{.batch = batch,
                          .precision = precision,
                          .runs = blocks_.load(batch),
                          // A panel's memory is used again for a later one.
                          .x = workspace_.write_x(batch.x, precision, !batch.panel),
                          .workspace = workspace_};
  return batch.format.is_sparse() ? sparse_product(std::move(operands)) : dense_product(std::move(operands));
}

void Accelerator::multiply(const Batch& batch) {
  const auto attempt = [&] {
    const std::unique_ptr<DeviceProduct> product = prepare(batch);
    product->launch();
    product->collect();
  };
  try {
    attempt();
  } catch (const DeviceMemoryError&) {  // the batch's result is still untouched
    release_unused();
    attempt();
  }
}

void Accelerator::release_unused() {
  workspace_.clear();
  blocks_.drop_dead();
}

bool Accelerator::can_hold(const BlockFormat& format) const {
  return (info().has_float64 || format.storage != Storage::float64) &&
         BlockCache::bytes_of(format) <= std::min(info().buffer_bytes_max, operand_entries_max);
}

}  // namespace prorata
