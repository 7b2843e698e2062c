#pragma once

#include <array>
#include <span>

#include "compute/accelerator/runtime.hpp"

namespace prorata {

// The buffers that a batch needs on the device besides its blocks. Allocating is slow there, so they are kept from one
// batch to the next.
class Workspace {
 public:
  enum class Use : std::uint8_t { x, x_by_columns, result, parts, errors, widened, of_blas, block_starts, exponents };

  // Products are cut up so that `parts`, `errors` and `widened` stay within `tile_bytes`, where a row does.
  Workspace(Runtime& runtime, std::size_t tile_bytes) : runtime_(runtime), tile_bytes_(tile_bytes) {}

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] std::size_t tile_bytes() const { return tile_bytes_; }

  // What it holds is lost if it has to grow.
  DeviceBuffer buffer(Use use, std::size_t bytes);
  DeviceBuffer write(Use use, std::span<const std::byte> bytes);

  // Copies X to the device in that precision. If it is `constant` while it lives, one copy serves all its batches.
  DeviceBuffer write_x(const Matrix& x, Precision precision, bool is_constant);

  void clear() { slots_ = {}; }

 private:
  struct Slot {
    DeviceBuffer buffer;
    std::size_t bytes = 0;
    std::weak_ptr<void> source;  // of a constant X
    std::size_t source_bytes = 0;
  };

  Runtime& runtime_;
  std::size_t tile_bytes_;
  std::array<Slot, static_cast<std::size_t>(Use::exponents) + 1> slots_;
};

}  // namespace prorata
