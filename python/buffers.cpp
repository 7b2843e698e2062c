#include "python/buffers.hpp"

#include <bit>
#include <cstdint>
#include <tuple>

#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"

namespace py = pybind11;

namespace prorata::python {

// A buffer's format is that of the struct module, where "@", "=" and on this machine "<" all mean native byte order.
Storage storage_in(std::string_view format) {
  static_assert(std::endian::native == std::endian::little);
  std::string_view type = format.find_first_of("@=<") == 0 ? format.substr(1) : format;
  if (type == "Zd" || type == "Zf") type.remove_prefix(1);
  const std::size_t found =
      type.size() == 1 ? std::string_view("dfebB").find(type) : std::string_view::npos;  // by Storage
  if (found != std::string_view::npos) return static_cast<Storage>(found);
  throw InputError("expected a storage type in native byte order, not the format '" + std::string(format) + "'");
}

Borrowed::Borrowed(const py::buffer& array, bool to_write)
    : info_(array.request(to_write)), storage_(storage_in(info_.format)) {
  if (info_.ndim != 2 || !is_aligned()) throw InputError("expected an aligned two-dimensional array");
}

MatrixView Borrowed::view(bool is_converted) const {
  return {.data = info_.ptr,
          .precision = storage_ == Storage::float32 ? Precision::float32 : Precision::float64,
          .rows = static_cast<std::size_t>(info_.shape[0]),
          .columns = static_cast<std::size_t>(info_.shape[1]),
          .row_stride = info_.strides[0] / info_.itemsize,
          .column_stride = info_.strides[1] / info_.itemsize,
          .convert = is_converted ? loader_of(storage_) : nullptr,
          .storage = is_converted ? std::nullopt : std::optional(storage_),
          .is_complex = info_.format.find('Z') != std::string::npos};
}

// As in NumPy, the stride of an axis of length 1 does not matter, and an empty array is always aligned.
bool Borrowed::is_aligned() const {
  const auto is_axis_aligned = [&](std::size_t axis) {
    return info_.shape[axis] == 1 || info_.strides[axis] % info_.itemsize == 0;
  };
  return info_.size == 0 || (reinterpret_cast<std::uintptr_t>(info_.ptr) % size_of(storage_) == 0 &&
                             is_axis_aligned(0) && is_axis_aligned(1));
}

NextPiece PythonPieces::within(const WithoutGil& without_gil) {
  return [this, &without_gil] {
    std::optional<MatrixPiece> piece;
    without_gil.run_python([&] {
      current_.reset();
      const py::object given = next_();
      if (given.is_none()) return;
      const auto [array, is_converted, name, first, length] =
          given.cast<std::tuple<py::buffer, bool, std::string, std::size_t, std::size_t>>();
      piece = {current_.emplace(array).view(is_converted), name, first, length};
    });
    return piece;
  };
}

py::buffer_info buffer_of(const Product& product) {
  const Matrix& matrix = product.matrix;
  const auto item = static_cast<py::ssize_t>(entry_bytes(matrix.view()));
  const auto columns = static_cast<py::ssize_t>(matrix.columns);
  return {matrix.data.get(),
          item,
          std::string(matrix.is_complex ? "Z" : "") + (matrix.precision == Precision::float64 ? "d" : "f"),
          2,
          {static_cast<py::ssize_t>(matrix.rows), columns},
          {columns * item, item}};
}

}  // namespace prorata::python
