#pragma once

#include <memory>
#include <optional>

#include "agent/daemon/device_calibration.hpp"
#include "config/cluster.hpp"

namespace prorata {

// What a node computes on: its CPU, and perhaps an accelerator.
class Hardware {
 public:
  // Opens the node's device, tests it and times it. Throws InputError if it is missing, and Error if it is faulty.
  Hardware(const NodeConfig& node, const StartProgress& progress);

  [[nodiscard]] Accelerator* accelerator() const { return accelerator_.get(); }  // null for the CPU alone
  [[nodiscard]] std::size_t threads() const { return threads_; }
  // Every block is in the host's memory, and also in an accelerator's, so the smaller of the two counts.
  [[nodiscard]] std::size_t memory_budget(const NodeConfig& node) const;
  // Tests the CPU, and times it unless the node has a `capacity`.
  [[nodiscard]] RateModel rates(const NodeConfig& node) const;

 private:
  void start_device(const NodeConfig& node, std::size_t index, const StartProgress& progress);

  std::size_t threads_;
  std::unique_ptr<Accelerator> accelerator_;
  std::optional<DeviceRates> device_rates_;
};

}  // namespace prorata
