#pragma once

#include <pybind11/pybind11.h>

#include <optional>
#include <string_view>

#include "prorata/reports.hpp"
#include "python/interpreter.hpp"

namespace prorata::python {

// The type of a buffer's elements, or of their parts if they are complex. Throws InputError.
Storage storage_in(std::string_view format);

// Holds on to the caller's array, so that it can be read in place without the GIL.
class Borrowed {
 public:
  // `matrix` is a buffer, or a tuple like _sparse.Compressed.
  explicit Borrowed(const pybind11::object& matrix, bool to_write = false);

  // `is_converted` says that the caller's own type is no storage type, so that this one is no default for storing.
  [[nodiscard]] MatrixView view(bool is_converted = false) const;
  [[nodiscard]] void* element(std::ptrdiff_t index) const {
    return static_cast<std::byte*>(info_.ptr) + (index * info_.itemsize);
  }

 private:
  [[nodiscard]] bool is_aligned() const;

  struct Index {
    pybind11::buffer_info starts;
    pybind11::buffer_info indices;
    std::pair<std::size_t, std::size_t> shape;
    bool is_by_columns = false;
  };

  void borrow_index(const pybind11::object& matrix);

  pybind11::buffer_info info_;  // of a sparse matrix, its values as one row
  Storage storage_;
  std::optional<Index> index_;
};

// Calls a Python function for each piece. That returns None at the end, and otherwise the array, whether it is
// converted, and the other fields of a MatrixPiece. Make and destroy this with the GIL.
class PythonPieces {
 public:
  explicit PythonPieces(pybind11::function next) : next_(std::move(next)) {}

  [[nodiscard]] NextPiece within(const WithoutGil& without_gil);

 private:
  pybind11::function next_;
  std::optional<Borrowed> current_;
};

pybind11::buffer_info buffer_of(const Product& product);
// Its values, starts and indices, each as Bytes.
pybind11::tuple arrays_of(SparseMatrix matrix);

}  // namespace prorata::python
