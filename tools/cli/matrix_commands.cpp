#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/client.hpp"
#include "sink/formats/npy_header.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"

namespace prorata::cli {
namespace {

using Shape = std::vector<std::size_t>;

// A name can move between looking it up and using it.
constexpr int lookups_max = 4;

std::string bare_name(const std::string& name) { return name.substr(name.starts_with('@') ? 1 : 0); }

Shape shape_of(const Array& array) {
  return array.is_vector ? Shape{array.view.rows} : Shape{array.view.rows, array.view.columns};
}

// The shape of the product, by NumPy's rules.
Shape product_shape(const Options& options, Shape a, const Shape& x) {
  if (options.transpose) std::ranges::reverse(a);
  if (a.back() != x.front()) {
    throw InputError(
        fmt::format("cannot multiply {}{} of shape {} by {} of shape {}: the inner dimensions {} and {} differ; swap "
                    "the operands, or transpose one",
                    options.transpose ? "the transpose of " : "", describe_input(options.left), format_shape(a),
                    describe_input(options.right), format_shape(x), a.back(), x.front()));
  }
  a.pop_back();
  a.insert(a.end(), x.begin() + 1, x.end());
  return a;
}

template <typename Use>
Product with_current_version(const Options& options, const std::string& name, Use use) {
  Client client = Client::connect(options.cluster_file());
  const Interactive interactive(client);
  for (int lookups = 1;; ++lookups) {
    const StoredMatrix stored = client.open(bare_name(name));
    try {
      return use(client, stored);
    } catch (const NotFound&) {
      if (lookups == lookups_max) throw;
    }
  }
}

Product multiply_stored(const Options& options, const Array& x, Shape& shape) {
  return with_current_version(options, options.left, [&](Client& client, const StoredMatrix& a) {
    shape = product_shape(options, {a.info().rows, a.info().columns}, shape_of(x));
    Product product = options.transpose ? client.multiply_transposed(a, x.view) : client.multiply(a, x.view);
    if (a.info().precision == Precision::float32 && x.view.precision == Precision::float64) {
      product.report.warnings.push_back(
          fmt::format("{} is stored in float32, so the product is float32 too", quote(a.info().name)));
    }
    return product;
  });
}

Product multiply_files(const Options& options, const Array& x, Shape& shape) {
  const Array a = load_operand(options.left, options.reading, "A");
  shape = product_shape(options, shape_of(a), shape_of(x));
  Client client = connect_or_start(options);
  const Interactive interactive(client);
  return client.multiply(a.is_vector || options.transpose ? a.view.transposed() : a.view, x.view);
}

void deliver(const Options& options, Output& output, const Product& product, const Shape& shape) {
  write_matrix(output.file, output.format, product.matrix, shape);
  throw_if_interrupted();
  output.file.commit();
  warn(product.report.warnings);
  print_product(product, shape, options.output, options.json);
}

}  // namespace

void multiply(const Options& options) {
  require_file(options.right, "X");
  require_one_place_to_run(options);
  if (options.left == "-" && options.right == "-")
    throw InputError("only one operand can be standard input; name a file for the other");
  Output output(options.output);
  const Array x = load_operand(options.right, options.reading, "X");
  Shape shape;
  const Product product =
      options.left.starts_with('@') ? multiply_stored(options, x, shape) : multiply_files(options, x, shape);
  deliver(options, output, product, shape);
}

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
  const Product product =
      with_current_version(options, options.name, [](Client& client, const StoredMatrix& a) { return client.get(a); });
  deliver(options, output, product, {product.matrix.rows, product.matrix.columns});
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
