#pragma once

#include <memory>

#include "compute/accelerator/device_product.hpp"

namespace prorata {

// Multiplies batches on a device that has memory of its own, such as a GPU. A Device gets one piece of a batch for each
// thread, but this takes a batch whole, because a launch costs as much as reading tens of megabytes.
// One thread may call preload(), while another makes all other calls.
class Accelerator {
 public:
  // `budget` is the bytes of blocks that it may keep on the device. By default it is three quarters of the memory,
  // which leaves the rest for the Workspace, the driver and a display.
  Accelerator(std::unique_ptr<Runtime> runtime, std::optional<std::size_t> budget);

  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const DeviceInfo& info() const { return runtime_->info(); }
  [[nodiscard]] const BlockCache& blocks() const { return blocks_; }
  [[nodiscard]] std::size_t budget() const { return budget_; }

  // False if the device lacks an extension for the batch, or cannot have so large a buffer. Any thread may ask.
  [[nodiscard]] bool can_multiply(const Batch& batch) const;

  // Copies the batch's blocks to the device, ahead of their products. It needs no X.
  void preload(const Batch& batch, const std::stop_token& stop = {});
  // Copies all that the batch needs. The product must be collected before the next one is prepared.
  [[nodiscard]] std::unique_ptr<DeviceProduct> prepare(const Batch& batch);
  void multiply(const Batch& batch);

  // Frees all but the blocks that the host still has.
  void release_unused();

 private:
  [[nodiscard]] bool can_hold(const BlockFormat& format) const;

  std::unique_ptr<Runtime> runtime_;
  std::size_t budget_;
  BlockCache blocks_;
  Workspace workspace_;
};

}  // namespace prorata
