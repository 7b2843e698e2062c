#include "compute/accelerator/opencl/library.hpp"

#include <fmt/format.h>

namespace prorata::opencl {

const SharedLibrary& loader() {
  static const SharedLibrary library(
      "libOpenCL.so.1", "install an OpenCL loader, such as Debian's ocl-icd-libopencl1, and the device's driver");
  return library;
}

const SharedLibrary& clblast() {
  static const SharedLibrary library("libclblast.so.1", "install CLBlast");
  return library;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    throw DeviceMemoryError("the device is out of memory; stop other programs on it, or lower 'device_memory'");
  throw Error(fmt::format("the device could not {} (OpenCL error {})", action, status));
}

}  // namespace prorata::opencl
