#pragma once

#include <memory>
#include <vector>

#include "compute/accelerator/runtime.hpp"

namespace prorata {

// This machine's OpenCL devices, with the GPUs first. Throws InputError if OpenCL is not installed or not built in.
std::vector<DeviceInfo> list_devices();

// Throws InputError, with a list of the devices, if there is none with that index. Kernels are compiled at their first
// launch, and the driver keeps them in its cache on disk.
std::unique_ptr<Runtime> open_device(std::size_t index);

inline constexpr const char* without_gemm_warning =
    "CLBlast (libclblast.so.1) is missing, so products with more than 32 columns will be slow; install it";

}  // namespace prorata
