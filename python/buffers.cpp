#include "python/buffers.hpp"

#include <pybind11/stl.h>

#include <bit>
#include <cstdint>
#include <tuple>

#include "base/bytes.hpp"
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

Borrowed::Borrowed(const py::object& matrix, bool to_write)
    : info_((py::isinstance<py::tuple>(matrix) ? matrix.attr("values") : matrix).cast<py::buffer>().request(to_write)),
      storage_(storage_in(info_.format)) {
  if (info_.ndim != 2 || !is_aligned()) throw InputError("expected an aligned two-dimensional array");
  if (py::isinstance<py::tuple>(matrix)) borrow_index(matrix);
}

void Borrowed::borrow_index(const py::object& matrix) {
  const Index& index = index_.emplace(Index{.starts = matrix.attr("starts").cast<py::buffer>().request(),
                                            .indices = matrix.attr("indices").cast<py::buffer>().request(),
                                            .shape = matrix.attr("shape").cast<decltype(Index::shape)>(),
                                            .is_by_columns = matrix.attr("is_by_columns").cast<bool>()});
  const auto is_run = [](const py::buffer_info& of, std::size_t size) {
    return std::cmp_equal(of.itemsize, size) && of.ndim > 0 && of.size == of.shape.back() &&
           (of.size <= 1 || of.strides.back() == of.itemsize);
  };
  const std::size_t lines = index.is_by_columns ? index.shape.second : index.shape.first;
  if (!is_run(index.starts, sizeof(std::size_t)) || !is_run(index.indices, sizeof(std::uint32_t)) ||
      !is_run(info_, static_cast<std::size_t>(info_.itemsize)) || std::cmp_not_equal(index.starts.size - 1, lines) ||
      std::cmp_greater(static_cast<const std::size_t*>(index.starts.ptr)[lines],
                       std::min(index.indices.size, info_.size)))
    throw InputError("the arrays of a sparse matrix do not suit each other and its shape; check_format() tells how");
}

MatrixView Borrowed::view(bool is_converted) const {
  const MatrixView dense{.data = info_.ptr,
                         .precision = storage_ == Storage::float32 ? Precision::float32 : Precision::float64,
                         .rows = static_cast<std::size_t>(info_.shape[0]),
                         .columns = static_cast<std::size_t>(info_.shape[1]),
                         .row_stride = info_.strides[0] / info_.itemsize,
                         .column_stride = info_.strides[1] / info_.itemsize,
                         .convert = is_converted ? loader_of(storage_) : nullptr,
                         .storage = is_converted ? std::nullopt : std::optional(storage_),
                         .is_complex = info_.format.find('Z') != std::string::npos};
  if (!index_) return dense;
  return compressed({static_cast<const std::size_t*>(index_->starts.ptr),
                     static_cast<const std::uint32_t*>(index_->indices.ptr), index_->is_by_columns},
                    dense, index_->shape.first, index_->shape.second);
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
          given.cast<std::tuple<py::object, bool, std::string, std::size_t, std::size_t>>();
      piece = {current_.emplace(array).view(is_converted), name, first, length};
    });
    return piece;
  };
}

py::tuple arrays_of(SparseMatrix matrix) {
  const auto owner = std::make_shared<SparseMatrix>(std::move(matrix));
  const auto bytes = [&](auto& array) { return Bytes(owner, std::as_writable_bytes(std::span(array))); };
  return py::make_tuple(bytes(owner->values), bytes(owner->starts), bytes(owner->indices));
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
