#include "compute/accelerator/workspace.hpp"

namespace prorata {

DeviceBuffer Workspace::buffer(Use use, std::size_t bytes) {
  Slot& slot = slots_.at(static_cast<std::size_t>(use));
  if (slot.bytes < bytes) {
    slot = {};  // first, so that the old and the new are not there at once
    slot = {.buffer = runtime_.allocate(bytes), .bytes = bytes, .source = {}};
  }
  return slot.buffer;
}

DeviceBuffer Workspace::write(Use use, std::span<const std::byte> bytes) {
  DeviceBuffer written = buffer(use, bytes.size());
  runtime_.write(Runtime::Stream::kernels, {bytes.data(), 1, bytes.size()}, written, 0, bytes.size());
  return written;
}

DeviceBuffer Workspace::write_x(const Matrix& x, Precision precision, bool is_constant) {
  Slot& slot = slots_.at(static_cast<std::size_t>(Use::x));
  const std::size_t bytes = x.rows * x.columns * size_of(precision);
  if (is_constant && slot.source.lock() == x.data && slot.source_bytes == bytes) return slot.buffer;
  slot.source.reset();
  Matrix converted = x;
  if (x.precision != precision) {
    converted = allocate_matrix(Precision::float64, x.rows, x.columns);
    gather({x.view()}, {{0, x.rows}, 0, x.columns}, converted.elements<double>());
  }
  write(Use::x, bytes_of(converted).span());
  if (is_constant) slot.source = x.data;
  slot.source_bytes = bytes;
  return slot.buffer;
}

}  // namespace prorata
