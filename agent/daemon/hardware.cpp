#include "agent/daemon/hardware.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>

#include "agent/daemon/calibration.hpp"
#include "agent/daemon/device_worker.hpp"
#include "agent/timing.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/accelerator/devices.hpp"
#include "config/machine.hpp"

namespace prorata {
namespace {

std::unique_ptr<Accelerator> open_accelerator(const NodeConfig& node, std::size_t index) {
  try {
    auto accelerator = std::make_unique<Accelerator>(open_device(index), node.device_memory);
    if (const DeviceInfo& device = accelerator->info(); accelerator->budget() > device.memory) {
      throw InputError(fmt::format("{} has only {}; lower 'device_memory'", device.name, format_bytes(device.memory)));
    }
    return accelerator;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: {} cannot use {}: {}", node.place, quote(node.name), device_text(index), error.what()));
  }
}

}  // namespace

Hardware::Hardware(const NodeConfig& node, const StartProgress& progress)
    : threads_(node.threads.value_or(std::min(usable_cores(), limits::threads))) {
  if (!node.device) return;
  std::future<void> starting = std::async(std::launch::async, [&] { start_device(node, *node.device, progress); });
  if (starting.wait_for(timing::device_start_max) == std::future_status::timeout)
    exit_for_device(device_text(node.device), fmt::format("it has not got through its self-test in {:.0f} s",
                                                          to_seconds(timing::device_start_max)));
  starting.get();
}

void Hardware::start_device(const NodeConfig& node, std::size_t index, const StartProgress& progress) {
  accelerator_ = open_accelerator(node, index);
  const DeviceInfo& device = accelerator_->info();
  if (device.kind == "CPU") {
    spdlog::warn("{} is a CPU, for which 'device: cpu' is faster; if a GPU is meant, its driver is not working",
                 device.id);
  }
  if (!accelerator_->runtime().has_gemm()) spdlog::warn("{}", without_gemm_warning);
  test_device(*accelerator_, progress);
  if (!node.capacity) device_rates_ = measure_device(*accelerator_, memory_budget(node) / 2, progress);
  accelerator_->release_unused();
  spdlog::info("computes on {} ({}, driver {}){}", device.id, device.name, device.driver,
               device.has_float64 ? "" : ", but on the CPU in float64, which that device lacks");
}

std::size_t Hardware::memory_budget(const NodeConfig& node) const {
  const std::size_t copies = accelerator_ && accelerator_->info().is_in_host_memory ? 2 : 1;
  return std::min(node.memory.value_or(usable_memory() / 2) / copies, accelerator_ ? accelerator_->budget() : SIZE_MAX);
}

RateModel Hardware::rates(const NodeConfig& node) const {
  test_kernels();
  if (node.capacity) return RateModel::pinned(*node.capacity * 1e9);
  const Rates cpu = measure_rates(threads_, std::min(real(threads_) * node.cpu_limit, usable_cpu()));
  return device_rates_ ? device_rates_->beside(cpu) : RateModel(cpu);
}

}  // namespace prorata
