#include <fmt/core.h>

#include "prorata/client.hpp"
#include "sink/formats/npy_header.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"

namespace prorata::cli {

void put(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  const Array a = load_operand(options.left, options.reading);
  if (a.is_vector) {
    throw InputError(fmt::format("{}: it holds a vector of shape {}; reshape it to a row or a column to store it",
                                 describe_input(options.left), format_shape(shape_of(a))));
  }
  const StoredMatrix stored = [&] {
    const Interactive interactive(client);
    return client.put(bare_name(options.name), a.view, options.transpose);
  }();
  warn(stored.warnings());
  print_stored(stored.info(), stored.warnings(), options.json);
}

void get(const Options& options) {
  Output output(options.output);
  Client client = Client::connect(options.cluster_file());
  Product product;
  {
    const Interactive interactive(client);
    retry_if_replaced([&] { product = client.get(client.open(bare_name(options.name))); });
  }
  const Shape shape{product.matrix.rows, product.matrix.columns};
  write_matrix(output.file, output.format, product.matrix, shape);
  output.commit();
  warn(product.report.warnings);
  print_product(product.report, product.matrix.precision, shape, output.name, options.json);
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
