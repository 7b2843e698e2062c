#include "tools/devices/cublas.hpp"

#include <fmt/format.h>

#include <array>

#include "prorata/error.hpp"

namespace prorata::benchmark {
namespace {

// Every function of both libraries returns 0 for success. The arguments must have the types of its parameters.
template <typename... Parameters>
void call_cuda(const SharedLibrary& library, const char* name, Parameters... arguments) {
  if (const int status = library.find<int(Parameters...)>(name)(arguments...); status != 0)
    throw Error(fmt::format("{} failed with error {}", name, status));
}

SharedLibrary newest_cublas() {
  constexpr int oldest = 11;
  for (int version = 14;; --version) {
    try {
      return {fmt::format("libcublas.so.{}", version).c_str(), "put the folder of libcublas in LD_LIBRARY_PATH"};
    } catch (const InputError&) {
      if (version == oldest) throw;
    }
  }
}

int cuda_device_called(const SharedLibrary& driver, const std::string& name) {
  int count = 0;
  if (driver.find<int(unsigned)>("cuInit")(0) == 0) call_cuda(driver, "cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<char, 256> found{};
    call_cuda(driver, "cuDeviceGet", &device, index);
    call_cuda(driver, "cuDeviceGetName", found.data(), static_cast<int>(found.size()), device);
    if (name == found.data()) return device;
  }
  throw InputError("CUDA does not know this device");
}

}  // namespace

Cublas::Cublas(const std::string& device_name)
    : driver_("libcuda.so.1", "only NVIDIA's driver has it"),
      blas_(newest_cublas()),
      handle_(nullptr, blas_.find<int(void*)>("cublasDestroy_v2")) {
  void* context = nullptr;
  call_cuda(driver_, "cuDevicePrimaryCtxRetain", &context, cuda_device_called(driver_, device_name));
  call_cuda(driver_, "cuCtxSetCurrent", context);
  void* handle = nullptr;
  call_cuda(blas_, "cublasCreate_v2", &handle);
  handle_.reset(handle);
}

bool Cublas::can_multiply(const Batch& batch) {
  return !batch.format.is_sparse() && batch.format.storage == storage_of(batch.x.precision);
}

void Cublas::multiply(const Batch& batch, const Timer& timer) const {
  const Matrix product = zero_matrix(batch.x.precision, batch.result.rows, batch.result.columns);
  const Memory a = copy_to_device(batch.blocks);
  const Memory x = copy_to_device(std::array{bytes_of(batch.x)});
  const Memory result = copy_to_device(std::array{bytes_of(product)});
  with_element_type(batch.x.precision, [&]<typename T> {
    timer([&] { launch<T>(batch, a.get(), x.get(), result.get()); }, [&] { call_cuda(driver_, "cuCtxSynchronize"); });
  });
  call_cuda(driver_, "cuMemcpyDtoH_v2", product.elements<std::byte>(), result.get(), bytes_of(product).size());
  if (batch.is_transposed) {
    gather({product.view()}, {{0, product.rows}, 0, product.columns}, batch.result.elements<double>());
  } else {
    place(batch.result, 0, 0, product.view());
  }
}

Cublas::Memory Cublas::copy_to_device(std::span<const Bytes> pieces) const {
  const std::size_t each = pieces.front().size();
  std::byte* start = nullptr;
  call_cuda(driver_, "cuMemAlloc_v2", &start, pieces.size() * each);
  Memory memory(start, driver_.find<int(void*)>("cuMemFree_v2"));
  for (std::size_t i = 0; i < pieces.size(); ++i)
    call_cuda(driver_, "cuMemcpyHtoD_v2", start + (i * each), pieces[i].data(), each);
  return memory;
}

// cuBLAS is column-major, so to it each of our matrices is its own transpose.
template <typename T>
void Cublas::launch(const Batch& batch, const void* a, const void* x, void* result) const {
  constexpr int as_it_is = 0;
  constexpr int transposed = 1;
  constexpr bool is_float32 = std::is_same_v<T, float>;
  const auto rows = static_cast<int>(batch.rows());
  const auto depth = static_cast<int>(batch.depth());
  const auto columns = static_cast<int>(batch.x.columns);
  const T one = 1;
  const T zero = 0;
  if (columns == 1) {
    call_cuda(blas_, is_float32 ? "cublasSgemv_v2" : "cublasDgemv_v2", handle_.get(),
              batch.is_transposed ? as_it_is : transposed, depth, rows, &one, a, depth, x, 1, &zero, result, 1);
    return;
  }
  call_cuda(blas_, is_float32 ? "cublasSgemm_v2" : "cublasDgemm_v2", handle_.get(), as_it_is,
            batch.is_transposed ? transposed : as_it_is, columns, static_cast<int>(batch.result.rows),
            static_cast<int>(batch.x.rows), &one, x, columns, a, depth, &zero, result, columns);
}

}  // namespace prorata::benchmark
