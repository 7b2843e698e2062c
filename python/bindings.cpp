// The thin layer under the Python package: buffers in, buffers out. python/prorata adds the NumPy interface.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <vector>

#include "base/table.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"
#include "config/machine.hpp"
#include "prorata/client.hpp"
#include "python/analysis.hpp"
#include "python/buffers.hpp"
#include "python/interpreter.hpp"

namespace py = pybind11;

namespace prorata {
namespace {

using python::Borrowed;
using python::interruptible;

// `out` has the product's shape and type. A memory of 0 stands for half of the machine's.
Report multiply_into(Client& client, const py::object& a, const py::object& x, const py::buffer& out,
                     std::size_t memory) {
  const Borrowed left(a);
  const Borrowed right(x);
  const Borrowed result(out, true);
  const MatrixView to = result.view();
  if (to.rows != left.view().rows || to.columns != right.view().columns ||
      to.storage != storage_of(common_precision(left.view().precision, right.view().precision)) ||
      to.is_complex != (left.view().is_complex || right.view().is_complex))
    throw InputError("expected an array of the product's shape and type");
  const python::WithoutGil without_gil;
  return client.multiply_in_waves(
      left.view(), right.view(), memory > 0 ? memory : usable_memory() / 2, [&](const Tile& tile) {
        const std::ptrdiff_t first =
            part_of(to, {.rows = {tile.first_row, 0}, .first_column = tile.first_column}).first;
        copy_to({tile.values}, result.element(first), to.row_stride, to.column_stride);
      });
}

using Ranges = std::vector<std::pair<std::size_t, std::size_t>>;  // each a first index and a count

std::vector<Range> convert(const Ranges& pairs) {
  std::vector<Range> ranges;
  for (const auto& [first, count] : pairs) ranges.push_back({first, count});
  return ranges;
}

py::tuple get_sparse(Client& client, const StoredMatrix& a, const std::string& type, const Ranges& rows,
                     const Ranges& columns) {
  SparseRows read = [&] {
    const python::WithoutGil without_gil;
    return client.get_sparse(a, python::storage_in(type), {convert(rows), convert(columns)});
  }();
  return py::make_tuple(python::arrays_of(std::move(read.matrix)), read.report);
}

Report get_into(Client& client, const StoredMatrix& a, const py::buffer& out, const Ranges& rows,
                const Ranges& columns) {
  const Borrowed result(out, true);
  const MatrixView to = result.view();
  const bool is_row_major = to.rows * to.columns == 0 || ((to.rows == 1 || std::cmp_equal(to.row_stride, to.columns)) &&
                                                          (to.columns == 1 || to.column_stride == 1));
  if (to.rows != count_in(convert(rows)) || to.columns != count_in(convert(columns)) ||
      to.is_complex != a.info().is_complex || !is_row_major)
    throw InputError("expected a row-major array of the selection's shape");
  const python::WithoutGil without_gil;
  return client.get_as(a, own_storage(to), result.element(0), {convert(rows), convert(columns)});
}

// The types are buffer formats, or empty for the default.
PutOptions put_options(bool with_transpose, const std::string& dtype, const std::string& storage, int axis,
                       std::size_t length, std::optional<bool> sparse) {
  PutOptions options{.with_transpose = with_transpose,
                     .is_complex = dtype.starts_with('Z'),
                     .axis = axis,
                     .length = length,
                     .sparse = sparse};
  if (!dtype.empty())
    options.dtype = python::storage_in(dtype) == Storage::float32 ? Precision::float32 : Precision::float64;
  if (!storage.empty()) options.storage = python::storage_in(storage);
  return options;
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
  py::class_<Timing>(module, "Timing")
      .def_readonly("agreeing", &Timing::agreeing)
      .def_readonly("sending", &Timing::sending)
      .def_readonly("computing", &Timing::computing)
      .def_readonly("receiving", &Timing::receiving)
      .def_readonly("checking", &Timing::checking);
  py::class_<Report>(module, "Report")
      .def_readonly("timing", &Report::timing)
      .def_readonly("bottleneck", &Report::bottleneck)
      .def_readonly("seconds", &Report::seconds)
      .def_readonly("rows_rebuilt", &Report::rows_rebuilt)
      .def_readonly("faulty", &Report::faulty)
      .def_readonly("agents", &Report::agents)
      .def_readonly("warnings", &Report::warnings)
      .def_readonly("caveats", &Report::caveats);
  py::class_<Product>(module, "Product", py::buffer_protocol())
      .def_buffer(&python::buffer_of)
      .def_property_readonly("report", [](const Product& product) { return product.report; });
  py::class_<Bytes>(module, "Bytes", py::buffer_protocol()).def_buffer([](const Bytes& bytes) {
    return py::buffer_info(bytes.as<std::uint8_t>(), static_cast<py::ssize_t>(bytes.size()));
  });
  py::class_<MatrixInfo>(module, "MatrixInfo")
      .def_readonly("name", &MatrixInfo::name)
      .def_property_readonly("shape", [](const MatrixInfo& info) { return std::pair(info.rows, info.columns); })
      .def_property_readonly("dtype",
                             [](const MatrixInfo& info) { return name_of_dtype(info.precision, info.is_complex); })
      .def_property_readonly("storage", [](const MatrixInfo& info) { return name_of(info.storage); })
      .def_readonly("bytes", &MatrixInfo::bytes)
      .def_readonly("nonzeros", &MatrixInfo::nonzeros)
      .def_readonly("axis", &MatrixInfo::axis)
      .def_readonly("segments", &MatrixInfo::segments)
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
      .def_readonly("batch_rows", &BlockTimes::batch_rows)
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
      .def_readonly("device", &AgentStatus::device)
      .def_readonly("device_name", &AgentStatus::device_name)
      .def_readonly("file_differs", &AgentStatus::file_differs)
      .def_readonly("block_times", &AgentStatus::block_times);
  py::class_<ClusterStatus>(module, "ClusterStatus")
      .def_readonly("settled", &ClusterStatus::settled)
      .def_readonly("agents", &ClusterStatus::agents)
      .def_readonly("warnings", &ClusterStatus::warnings);
}

// So that reprs and progress look as the command's output does.
void bind_display(py::module_& module) {
  module.def("printable", &printable);
  module.def("format_bytes", &format_bytes);
  module.def("format_seconds", &format_seconds);
  module.def("format_table", &format_table);
  module.def("exchange_watcher", [](const py::object& show) {
    PyObject* const previous = python::exchange_watcher(show.is_none() ? nullptr : show.ptr());
    return py::reinterpret_borrow<py::object>(previous != nullptr ? previous : Py_None);
  });
}

void bind_client(py::module_& module) {
  using WithoutGil = py::call_guard<python::WithoutGil>;
  py::class_<StoredMatrix>(module, "Handle")
      .def_property_readonly("info", &StoredMatrix::info)
      .def_property_readonly("version", &StoredMatrix::version)
      .def_property_readonly("warnings", &StoredMatrix::warnings)
      .def_property_readonly("caveats", &StoredMatrix::caveats);
  py::class_<PutOptions>(module, "PutOptions").def(py::init(&put_options));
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
           [](Client& client, const py::object& a, const py::object& x) {
             const Borrowed left(a);
             const Borrowed right(x);
             const python::WithoutGil without_gil;
             return client.multiply(left.view(), right.view());
           })
      .def("multiply_stored",
           [](Client& client, const StoredMatrix& a, const py::buffer& x, bool transposed, bool conjugated) {
             const Borrowed right(x);
             const python::WithoutGil without_gil;
             if (transposed && conjugated) return client.multiply_adjoint(a, right.view());
             return transposed ? client.multiply_transposed(a, right.view()) : client.multiply(a, right.view());
           })
      .def("multiply_into", multiply_into)
      .def(
          "multiply_both_stored",
          [](Client& client, const StoredMatrix& a, std::pair<bool, bool> a_form, const StoredMatrix& b,
             std::pair<bool, bool> b_form, const std::string& name) {
            const StoredProduct product =
                client.multiply(a, b, name, {a_form.first, b_form.first, a_form.second, b_form.second});
            return std::pair(product.matrix, product.report);
          },
          WithoutGil())
      .def("put",
           [](Client& client, const std::string& name, const py::object& a, bool is_converted,
              const PutOptions& options) {
             const Borrowed matrix(a);
             const python::WithoutGil without_gil;
             return client.put_as(name, matrix.view(is_converted), options);
           })
      .def("put_pieces",
           [](Client& client, const std::string& name, const py::function& next, const PutOptions& options) {
             python::PythonPieces pieces(next);
             const python::WithoutGil without_gil;
             return client.put_pieces(name, pieces.within(without_gil), options);
           })
      .def("append",
           [](Client& client, const StoredMatrix& a, const py::function& next, std::size_t length) {
             python::PythonPieces pieces(next);
             const python::WithoutGil without_gil;
             return client.append_pieces(a, pieces.within(without_gil), length);
           })
      .def("get_into", get_into)
      .def("get_sparse", get_sparse)
      .def("cancel_other_threads", python::cancel_other_threads, WithoutGil())
      .def("open", &Client::open, WithoutGil())
      .def("open_version", &Client::open_version, WithoutGil())
      .def("local_cluster_file", &Client::local_cluster_file)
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
  prorata::bind_display(module);
  prorata::bind_client(module);
  prorata::python::bind_analysis(module);
}
