#include "compute/accelerator/devices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "compute/accelerator/opencl/library.hpp"

namespace prorata {
namespace {

struct FoundDevice {
  cl_device_id handle;
  DeviceInfo info;
};

// A loader without drivers, or a driver without devices, answers with an error. That is an empty list here.
template <typename Handle>
std::vector<Handle> handles_from(auto get, auto... about) {
  cl_uint count = 0;
  if (get(about..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  opencl::check(get(about..., count, handles.data(), nullptr), "be listed");
  return handles;
}

DeviceInfo describe_device(cl_device_id device) {
  const auto text = [&](cl_device_info about) { return opencl::text_of(PRORATA_CL(clGetDeviceInfo), device, about); };
  const auto number = [&](cl_device_info about) {
    cl_ulong value = 0;
    opencl::check(PRORATA_CL(clGetDeviceInfo)(device, about, sizeof value, &value, nullptr), "describe itself");
    return value;
  };
  const std::string extensions = text(CL_DEVICE_EXTENSIONS) + ' ';
  const cl_ulong type = number(CL_DEVICE_TYPE);
  const char* unless_gpu = (type & CL_DEVICE_TYPE_CPU) != 0 ? "CPU" : "other";
  return {.id = "",
          .name = printable(text(CL_DEVICE_NAME)),
          .kind = (type & CL_DEVICE_TYPE_GPU) != 0 ? "GPU" : unless_gpu,
          .driver = printable(text(CL_DRIVER_VERSION)),
          .memory = number(CL_DEVICE_GLOBAL_MEM_SIZE),
          .buffer_bytes_max = number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .is_in_host_memory = number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
          .has_float64 = extensions.find("cl_khr_fp64 ") != std::string::npos,
          .has_atomics = extensions.find("cl_khr_int64_base_atomics ") != std::string::npos};
}

std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> found;
  for (cl_platform_id platform : handles_from<cl_platform_id>(PRORATA_CL(clGetPlatformIDs))) {
    for (cl_device_id device :
         handles_from<cl_device_id>(PRORATA_CL(clGetDeviceIDs), platform, cl_device_type{CL_DEVICE_TYPE_ALL}))
      found.push_back({device, describe_device(device)});
  }
  std::ranges::stable_partition(found, [](const FoundDevice& device) { return device.info.kind == "GPU"; });
  for (std::size_t index = 0; index < found.size(); ++index) found[index].info.id = fmt::format("opencl:{}", index);
  return found;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (FoundDevice& device : find_devices()) devices.push_back(std::move(device.info));
  return devices;
}

std::unique_ptr<Runtime> open_device(std::size_t index) {
  const std::vector<FoundDevice> found = find_devices();
  if (index < found.size()) return opencl::runtime_on(found[index].handle, found[index].info);
  if (found.empty())
    throw InputError("OpenCL finds no devices; install the device's driver, and let this user open its files in /dev");
  std::vector<std::string> names(found.size());
  std::ranges::transform(found, names.begin(), [](const FoundDevice& device) {
    return fmt::format("{} ({})", device.info.id, device.info.name);
  });
  throw InputError(fmt::format("there is no device opencl:{}; choose from {}", index, join(names)));
}

}  // namespace prorata
