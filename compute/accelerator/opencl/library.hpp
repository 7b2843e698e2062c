#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>

#include <memory>
#include <type_traits>
#include <vector>

#include "base/system/shared_library.hpp"
#include "compute/accelerator/runtime.hpp"

// OpenCL and CLBlast, which are loaded at their first use.
namespace prorata::opencl {

// Both throw InputError if the library is missing.
const SharedLibrary& loader();
const SharedLibrary& clblast();

// A function of one of those, with the type that its header gives it.
#define PRORATA_FIND(library, name)                                             \
  [] {                                                                          \
    static const auto function = opencl::library().find<decltype(name)>(#name); \
    return function;                                                            \
  }()
#define PRORATA_CL(name) PRORATA_FIND(loader, name)

// Throws DeviceMemoryError or Error unless `status` is a success. `action` follows "could not" in the message.
void check(cl_int status, std::string_view action);

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// The text that one of the clGet...Info functions gives.
std::string text_of(auto get, auto... about) {
  std::size_t size = 0;
  check(get(about..., 0, nullptr, &size), "describe itself");
  std::string text(size, '\0');
  check(get(about..., size, text.data(), nullptr), "describe itself");
  return text.substr(0, text.find('\0'));
}

std::unique_ptr<Runtime> runtime_on(cl_device_id device, DeviceInfo info);

}  // namespace prorata::opencl
