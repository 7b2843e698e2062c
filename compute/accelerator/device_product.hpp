#pragma once

#include <memory>
#include <vector>

#include "compute/accelerator/block_cache.hpp"
#include "compute/accelerator/workspace.hpp"

namespace prorata {

// A batch whose blocks and X are on the device.
struct DeviceOperands {
  const Batch& batch;
  Precision precision;  // of the arithmetic, and of X there
  std::vector<BlockCache::Run> runs;
  DeviceBuffer x;
  Workspace& workspace;

  [[nodiscard]] Runtime& runtime() const { return workspace.runtime(); }
  [[nodiscard]] std::size_t result_entries() const { return batch.result.rows * batch.result.columns; }
};

// The kernels that one batch takes. Its steps are apart so that a benchmark can time the kernels without the copies.
class DeviceProduct {
 public:
  virtual ~DeviceProduct() = default;

  virtual void launch() = 0;
  // Waits for the kernels, and writes or adds their result to the batch's.
  virtual void collect() = 0;
};

std::unique_ptr<DeviceProduct> dense_product(DeviceOperands operands);
std::unique_ptr<DeviceProduct> sparse_product(DeviceOperands operands);

// collect() for a `result` that is row-major, in the operands' precision.
void collect_result(const DeviceOperands& operands, const DeviceBuffer& result);

}  // namespace prorata
