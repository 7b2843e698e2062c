#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/system/shared_library.hpp"
#include "compute/blocks/batch.hpp"

namespace prorata::benchmark {

// NVIDIA's BLAS, as a yardstick for the benchmark. It is loaded at run time, and needs no headers to build.
class Cublas {
 public:
  // Gets the calls that launch a product and that wait for all launched ones.
  using Timer = std::function<void(const std::function<void()>& launch, const std::function<void()>& finish)>;

  // Uses the first CUDA device with that name. Throws InputError if there is none, or no cuBLAS.
  explicit Cublas(const std::string& device_name);

  // Only dense batches whose entries are in the precision of X.
  [[nodiscard]] static bool can_multiply(const Batch& batch);
  // Copies the operands to the device, lets `timer` run the product, and puts that in the batch's result.
  void multiply(const Batch& batch, const Timer& timer) const;

 private:
  using Memory = std::unique_ptr<std::byte, int (*)(void*)>;

  [[nodiscard]] Memory copy_to_device(std::span<const Bytes> pieces) const;
  template <typename T>
  void launch(const Batch& batch, const void* a, const void* x, void* result) const;

  SharedLibrary driver_;
  SharedLibrary blas_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace prorata::benchmark
