// The thin layer under the Python package: buffers in, buffers out. python/prorata adds the NumPy interface.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <bit>
#include <cstdint>
#include <string_view>

#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"
#include "config/machine.hpp"
#include "prorata/client.hpp"
#include "python/interpreter.hpp"

namespace py = pybind11;

namespace prorata {
namespace {

using python::interruptible;

// A buffer's format is that of the struct module, where "@", "=" and on this machine "<" all mean native byte order.
Storage storage_in(std::string_view format) {
  static_assert(std::endian::native == std::endian::little);
  const std::string_view type = format.find_first_of("@=<") == 0 ? format.substr(1) : format;
  const std::size_t found =
      type.size() == 1 ? std::string_view("dfebB").find(type) : std::string_view::npos;  // by Storage
  if (found != std::string_view::npos) return static_cast<Storage>(found);
  throw InputError("expected a storage type in native byte order, not the format '" + std::string(format) + "'");
}

// Holds on to the caller's array, so that it can be read in place without the GIL.
class Borrowed {
 public:
  explicit Borrowed(const py::buffer& array, bool to_write = false)
      : info_(array.request(to_write)), storage_(storage_in(info_.format)) {
    if (info_.ndim != 2 || !is_aligned()) throw InputError("expected an aligned two-dimensional array");
  }

  [[nodiscard]] MatrixView view() const {
    return {.data = info_.ptr,
            .precision = storage_ == Storage::float32 ? Precision::float32 : Precision::float64,
            .rows = static_cast<std::size_t>(info_.shape[0]),
            .columns = static_cast<std::size_t>(info_.shape[1]),
            .row_stride = info_.strides[0] / info_.itemsize,
            .column_stride = info_.strides[1] / info_.itemsize,
            .storage = storage_};
  }

  [[nodiscard]] void* element(std::ptrdiff_t index) const {
    return static_cast<std::byte*>(info_.ptr) + (index * info_.itemsize);
  }

 private:
  // As in NumPy, the stride of an axis of length 1 does not matter, and an empty array is always aligned.
  [[nodiscard]] bool is_aligned() const {
    const auto is_axis_aligned = [&](std::size_t axis) {
      return info_.shape[axis] == 1 || info_.strides[axis] % info_.itemsize == 0;
    };
    return info_.size == 0 || (reinterpret_cast<std::uintptr_t>(info_.ptr) % size_of(storage_) == 0 &&
                               is_axis_aligned(0) && is_axis_aligned(1));
  }

  py::buffer_info info_;
  Storage storage_;
};

py::buffer_info buffer_of(const Product& product) {
  const Matrix& matrix = product.matrix;
  const auto item = static_cast<py::ssize_t>(size_of(matrix.precision));
  const auto columns = static_cast<py::ssize_t>(matrix.columns);
  return {matrix.data.get(),
          item,
          matrix.precision == Precision::float64 ? "d" : "f",
          2,
          {static_cast<py::ssize_t>(matrix.rows), columns},
          {columns * item, item}};
}

// `out` has the product's shape and type. A memory of 0 stands for half of the machine's.
Report multiply_into(Client& client, const py::buffer& a, const py::buffer& x, const py::buffer& out,
                     std::size_t memory) {
  const Borrowed left(a);
  const Borrowed right(x);
  const Borrowed result(out, true);
  const MatrixView to = result.view();
  if (to.rows != left.view().rows || to.columns != right.view().columns ||
      to.storage != storage_of(common_precision(left.view().precision, right.view().precision)))
    throw InputError("expected an array of the product's shape and type");
  const python::WithoutGil without_gil;
  return client.multiply_in_waves(
      left.view(), right.view(), memory > 0 ? memory : usable_memory() / 2, [&](const Tile& tile) {
        const std::ptrdiff_t first =
            part_of(to, {.rows = {tile.first_row, 0}, .first_column = tile.first_column}).first;
        copy_to({tile.values}, result.element(first), to.row_stride, to.column_stride);
      });
}

void bind_errors(py::module_& module) {
  const py::handle error = py::register_exception<Error>(module, "Error");
  const py::handle input =
      py::register_exception<InputError>(module, "InputError", py::make_tuple(error, py::handle(PyExc_ValueError)));
  py::register_exception<NotFound>(module, "NotFound", py::make_tuple(input, py::handle(PyExc_KeyError)));
  py::register_exception<ClusterError>(module, "ClusterError", py::make_tuple(error, py::handle(PyExc_RuntimeError)));
}

void bind_reports(py::module_& module) {
  py::class_<AgentReport>(module, "AgentReport")
      .def_readonly("name", &AgentReport::name)
      .def_readonly("share", &AgentReport::share)
      .def_readonly("rows_computed", &AgentReport::rows_computed)
      .def_readonly("seconds", &AgentReport::seconds);
  py::class_<Report>(module, "Report")
      .def_readonly("seconds", &Report::seconds)
      .def_readonly("rows_rebuilt", &Report::rows_rebuilt)
      .def_readonly("faulty", &Report::faulty)
      .def_readonly("agents", &Report::agents)
      .def_readonly("warnings", &Report::warnings);
  py::class_<Product>(module, "Product", py::buffer_protocol())
      .def_buffer(&buffer_of)
      .def_property_readonly("report", [](const Product& product) { return product.report; });
  py::class_<MatrixInfo>(module, "MatrixInfo")
      .def_readonly("name", &MatrixInfo::name)
      .def_property_readonly("shape", [](const MatrixInfo& info) { return std::pair(info.rows, info.columns); })
      .def_property_readonly("dtype", [](const MatrixInfo& info) { return name_of(info.precision); })
      .def_property_readonly("storage", [](const MatrixInfo& info) { return name_of(info.storage); })
      .def_readonly("bytes", &MatrixInfo::bytes)
      .def_readonly("has_transpose", &MatrixInfo::has_transpose)
      .def_readonly("can_lose", &MatrixInfo::can_lose)
      .def_property_readonly("state", [](const MatrixInfo& info) { return name_of(info.state); })
      .def_readonly("progress", &MatrixInfo::progress)
      .def_readonly("rebuilt", &MatrixInfo::rebuilt);
  py::class_<Rebalanced>(module, "Rebalanced")
      .def_readonly("matrix", &Rebalanced::matrix)
      .def_readonly("blocks", &Rebalanced::blocks)
      .def_readonly("blocks_moved", &Rebalanced::blocks_moved)
      .def_readonly("bytes_moved", &Rebalanced::bytes_moved)
      .def_readonly("blocks_rebuilt", &Rebalanced::blocks_rebuilt)
      .def_readonly("warnings", &Rebalanced::warnings);
  py::class_<BlockTimes>(module, "BlockTimes")
      .def_readonly("count", &BlockTimes::count)
      .def_readonly("q1", &BlockTimes::q1)
      .def_readonly("median", &BlockTimes::median)
      .def_readonly("q3", &BlockTimes::q3)
      .def_readonly("max", &BlockTimes::max)
      .def_readonly("outliers", &BlockTimes::outliers)
      .def_readonly("rows", &BlockTimes::rows)
      .def_readonly("quantiles", &BlockTimes::quantiles);
  py::class_<AgentStatus>(module, "AgentStatus")
      .def_readonly("name", &AgentStatus::name)
      .def_readonly("address", &AgentStatus::address)
      .def_readonly("up", &AgentStatus::up)
      .def_readonly("trouble", &AgentStatus::trouble)
      .def_readonly("capacity", &AgentStatus::capacity)
      .def_readonly("share", &AgentStatus::share)
      .def_readonly("backlog", &AgentStatus::backlog)
      .def_readonly("jobs", &AgentStatus::jobs)
      .def_readonly("memory_used", &AgentStatus::memory_used)
      .def_readonly("memory", &AgentStatus::memory_budget)
      .def_readonly("threads", &AgentStatus::threads)
      .def_readonly("kernel", &AgentStatus::kernel)
      .def_readonly("simd", &AgentStatus::simd)
      .def_readonly("file_differs", &AgentStatus::file_differs)
      .def_readonly("block_times", &AgentStatus::block_times);
  py::class_<ClusterStatus>(module, "ClusterStatus")
      .def_readonly("settled", &ClusterStatus::settled)
      .def_readonly("agents", &ClusterStatus::agents)
      .def_readonly("warnings", &ClusterStatus::warnings);
}

void bind_client(py::module_& module) {
  using WithoutGil = py::call_guard<python::WithoutGil>;
  py::class_<StoredMatrix>(module, "Handle")
      .def_property_readonly("info", &StoredMatrix::info)
      .def_property_readonly("warnings", &StoredMatrix::warnings);
  py::class_<Client>(module, "Client")
      .def_static(
          "connect", [](const std::filesystem::path& file) { return interruptible(Client::connect(file)); },
          WithoutGil())
      .def_static(
          "local",
          [](std::size_t agents, const std::filesystem::path& program) {
            return interruptible(Client::local(agents, program));
          },
          WithoutGil())
      .def("multiply",
           [](Client& client, const py::buffer& a, const py::buffer& x) {
             const Borrowed left(a);
             const Borrowed right(x);
             const python::WithoutGil without_gil;
             return client.multiply(left.view(), right.view());
           })
      .def("multiply_stored",
           [](Client& client, const StoredMatrix& a, const py::buffer& x, bool transposed) {
             const Borrowed right(x);
             const python::WithoutGil without_gil;
             return transposed ? client.multiply_transposed(a, right.view()) : client.multiply(a, right.view());
           })
      .def("multiply_into", multiply_into)
      .def(
          "multiply_both_stored",
          [](Client& client, const StoredMatrix& a, bool a_transposed, const StoredMatrix& b, bool b_transposed,
             const std::string& name) {
            const StoredProduct product = client.multiply(a, b, name, {.a = a_transposed, .b = b_transposed});
            return std::pair(product.matrix, product.report);
          },
          WithoutGil())
      .def("put",
           [](Client& client, const std::string& name, const py::buffer& a, bool with_transpose, bool is_float32,
              const std::string& storage) {
             const Borrowed matrix(a);
             const python::WithoutGil without_gil;
             return client.put_as(
                 name, matrix.view(),
                 {with_transpose, is_float32 ? Precision::float32 : Precision::float64, storage_in(storage)});
           })
      .def("get_as",
           [](Client& client, const StoredMatrix& a, const py::buffer& out) {
             const Borrowed result(out, true);
             const MatrixView to = result.view();
             if (to.rows != a.info().rows || to.columns != a.info().columns ||
                 (to.rows > 1 && to.columns > 0 && std::cmp_not_equal(to.row_stride, to.columns)))
               throw InputError("expected a row-major array of the matrix's shape");
             const python::WithoutGil without_gil;
             return client.get_as(a, own_storage(to), result.element(0));
           })
      .def("cancel_other_threads", python::cancel_other_threads, WithoutGil())
      .def("open", &Client::open, WithoutGil())
      .def("get", &Client::get, WithoutGil())
      .def("list", &Client::list, WithoutGil())
      .def("remove", &Client::remove, WithoutGil())
      .def("rebalance", &Client::rebalance, WithoutGil())
      .def("ping", &Client::ping, WithoutGil())
      .def("status", &Client::status, WithoutGil())
      .def(
          "wait_until_settled", [](Client& client, double seconds) { return client.wait_until_settled(seconds); },
          WithoutGil());
}

}  // namespace
}  // namespace prorata

PYBIND11_MODULE(_core, module) {
  module.attr("version") = PRORATA_VERSION;
  prorata::python::prepare_for_exit();
  prorata::bind_errors(module);
  prorata::bind_reports(module);
  prorata::bind_client(module);
}
