#include <fmt/core.h>

#include "base/numbers.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/client.hpp"
#include "sink/formats/npy_header.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"

namespace prorata::cli {

namespace {

std::optional<Storage> storage_called(std::string_view name) {
  for (const Storage storage : {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8}) {
    if (name == name_of(storage)) return storage;
  }
  return std::nullopt;
}

// Text has no type of its own, so it is held in the dtype.
PutOptions put_options(const Options& options, const MatrixView& a) {
  const Precision dtype = static_cast<Precision>(storage_called(options.dtype).value_or(storage_of(a.precision)));
  return {.with_transpose = options.transpose,
          .dtype = dtype,
          .storage = storage_called(options.storage).value_or(a.storage.value_or(storage_of(dtype)))};
}

}  // namespace

void put(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  const Array a = load_operand(options.left, options.reading);
  if (a.is_vector) {
    throw InputError(fmt::format("{}: it holds a vector of shape {}; reshape it to a row or a column to store it",
                                 describe_input(options.left), format_shape(shape_of(a))));
  }
  const StoredMatrix stored = [&] {
    const Interactive interactive(client);
    return client.put_as(bare_name(options.name), a.view, put_options(options, a.view));
  }();
  warn(stored.warnings());
  print_stored(stored.info(), stored.warnings(), options.json);
}

void get(const Options& options) {
  Output output(options.output);
  Client client = Client::connect(options.cluster_file());
  const std::optional<Storage> type = storage_called(options.dtype);
  Product product;
  Bytes converted;
  MatrixView view;
  {
    const Interactive interactive(client);
    retry_if_replaced([&] {
      const StoredMatrix stored = client.open(bare_name(options.name));
      const MatrixInfo& info = stored.info();
      if (!type) {
        product = client.get(stored);
        view = product.matrix.view();
        return;
      }
      converted = Bytes::allocate(saturating_product({info.rows, info.columns, size_of(*type)}));
      product.report = client.get_as(stored, *type, converted.data());
      view = row_major(converted.data(), *type, info.rows, info.columns,
                       type == Storage::float32 ? Precision::float32 : Precision::float64);
    });
  }
  const Shape shape{view.rows, view.columns};
  write_matrix(output.file, output.format, view, shape);
  output.commit();
  warn(product.report.warnings);
  print_product(product.report, own_storage(view), shape, output.name, options.json);
}

void ls(const Options& options) { print_list(Client::connect(options.cluster_file()).list(), options.json); }

void rm(const Options& options) {
  Client::connect(options.cluster_file()).remove(bare_name(options.name));
  print_removed(bare_name(options.name), options.json);
}

void rebalance(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  const Rebalanced done = [&] {
    const Interactive interactive(client);
    return client.rebalance(bare_name(options.name));
  }();
  warn(done.warnings);
  print_rebalanced(done, options.json);
}

}  // namespace prorata::cli
