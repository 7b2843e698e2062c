// Stands in for opencl/ in a build without it.
#include "compute/accelerator/devices.hpp"

namespace prorata {
namespace {

[[noreturn]] void refuse_devices() {
  throw InputError("this prorata was built without OpenCL; build it with the headers of OpenCL and CLBlast installed");
}

}  // namespace

std::vector<DeviceInfo> list_devices() { refuse_devices(); }

std::unique_ptr<Runtime> open_device(std::size_t /*index*/) { refuse_devices(); }

}  // namespace prorata
