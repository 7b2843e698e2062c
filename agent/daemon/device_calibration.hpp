#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "compute/accelerator/accelerator.hpp"
#include "consensus/rate_model.hpp"

namespace prorata {

struct DeviceRates {
  std::array<std::optional<double>, work_kinds> by_kind;  // none for work that the device cannot do
  double launch_seconds = 0;

  // With the CPU's rates for that other work.
  [[nodiscard]] RateModel beside(Rates cpu) const;
};

// Is told what comes next, since each step may have to compile for many seconds.
using StartProgress = std::function<void(const std::string& step)>;

// Compares every kernel with plain loops, and so has all of them compiled. Throws Error if they differ.
void test_device(Accelerator& accelerator, const StartProgress& progress);

// Times each kind of work on blocks of up to `bytes_max` in all that are on the device, with the copying of X and of
// the result.
DeviceRates measure_device(Accelerator& accelerator, std::size_t bytes_max, const StartProgress& progress);

}  // namespace prorata
