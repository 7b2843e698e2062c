#pragma once

#include <optional>
#include <vector>

#include "compute/accelerator/accelerator.hpp"
#include "tools/devices/cublas.hpp"

// Times a device's kernels on operands that are already in its memory. Each result is checked.
namespace prorata::benchmark {

struct KernelCase {
  Storage storage = Storage::float64;
  Precision precision = Precision::float64;
  std::size_t columns = 1;  // of X
  bool is_transposed = false;
  bool is_sparse = false;
};

struct KernelTime {
  double seconds = 0;
  double bytes = 0;  // of A
  double flops = 0;
  std::optional<double> cublas_seconds;
};

std::vector<KernelCase> kernel_cases();

// The bytes a second, read and written together, of a kernel that copies `bytes` within the device.
double measure_bandwidth(Runtime& runtime, std::size_t bytes);

// For an A of about `bytes`. Returns nothing for work that the device cannot do. `cublas` may be null.
std::optional<KernelTime> time_kernel(Accelerator& accelerator, const Cublas* cublas, const KernelCase& of,
                                      std::size_t bytes);

}  // namespace prorata::benchmark
