#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "base/system/files.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/sparse/compressed.hpp"
#include "config/machine.hpp"
#include "config/units.hpp"
#include "sink/client/temporary_matrix.hpp"
#include "sink/formats/npy.hpp"
#include "sink/formats/npy_header.hpp"
#include "sink/runtime/report.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"

namespace prorata::cli {
namespace {

constexpr std::size_t memory_min = 4 * mebibyte;

Shape shape_of(const StoredMatrix& matrix) { return {matrix.info().rows, matrix.info().columns}; }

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

std::size_t memory_of(const Options& options) {
  if (options.memory.empty()) return usable_memory() / 2;
  try {
    const std::size_t memory = parse_size(options.memory);
    if (memory < memory_min)
      throw InputError(
          fmt::format("{} is too little; give {} or more", quote(options.memory), format_bytes(memory_min)));
    return memory;
  } catch (const InputError& error) {
    throw InputError(fmt::format("--memory: {}", error.what()));
  }
}

// One `prorata multiply`. It picks the method by which operands are stored and whether the product fits in memory.
class Multiplication {
 public:
  using Take = std::function<void(const Tile&)>;

  explicit Multiplication(const Options& options) : options_(options), memory_(memory_of(options)) {
    if (!is_stored(options.output)) output_.emplace(options.output);
    if (is_stored(options.left) || is_stored(options.right) || !output_) static_cast<void>(options.cluster_file());
    if (!is_stored(options.right)) x_ = load_operand(options.right, options.reading, "X");
    if (!is_stored(options.left)) a_ = load_operand(options.left, options.reading, "A");
    if (a_ && x_) set_shape(cli::shape_of(*a_), cli::shape_of(*x_));
    // Of two operands, only one can be sparse, and a stored matrix is sent only a dense one.
    if (x_ && (!a_ || a_->view.sparse)) x_ = dense_operand(options.right, *x_, options.reading, "X");
  }

  void run() {
    Client client = connect_or_start(options_);
    {
      const Interactive interactive(client);
      run_on_unchanged_inputs([&] { retry_if_replaced([&] { compute(client); }); });
    }
    if (output_) output_->commit();
    warn(report_.warnings);
    print_product(report_, name_of_dtype(precision_, is_complex_), shape_, output_ ? output_->name : options_.output,
                  options_.json);
  }

 private:
  void set_shape(Shape a, const Shape& x) {
    shape_ = product_shape(options_, std::move(a), x);
    if (output_ || shape_.size() == 2) return;
    throw InputError(fmt::format("the product has shape {}, and only a matrix can be stored; write it to a file",
                                 format_shape(shape_)));
  }

  void compute(Client& client) {
    if (a_) {
      const Array a = *a_;
      if (x_) multiply_at_hand(client, a, *x_);
      if (!x_) multiply_by_stored(client, a, client.open(bare_name(options_.right)));
      return;
    }
    const StoredMatrix a = client.open(bare_name(options_.left));
    Precision right = Precision::float64;
    if (x_) {
      const Array x = *x_;
      right = x.view.precision;
      set_shape(shape_of(a), cli::shape_of(x));
      multiply_stored(client, a, x);
    } else {
      const StoredMatrix b = client.open(bare_name(options_.right));
      right = b.info().precision;
      set_shape(shape_of(a), shape_of(b));
      try {
        multiply_among_agents(client, a, b);
      } catch (const ReadOnlyError&) {  // it cannot store the product, even for a moment
        if (!output_ || saturating_product({b.info().rows, b.info().columns, entry_size()}) > memory_) throw;
        multiply_stored(client, a, fetch(client, b, false));
      }
    }
    warn_if_narrowed(a, right);
  }

  void set_type(Precision precision, bool is_complex) {
    precision_ = precision;
    is_complex_ = is_complex;
    if (output_) require_format_for(output_->format, is_complex);
  }

  void warn_if_narrowed(const StoredMatrix& stored, Precision other) {
    if (precision_ == Precision::float32 && other == Precision::float64)
      report_.warnings.push_back(
          fmt::format("{} is stored in float32, so the product is float32 too", quote(stored.info().name)));
  }

  [[nodiscard]] std::size_t entry_size() const { return size_of(precision_) * (is_complex_ ? 2 : 1); }
  [[nodiscard]] MatrixView left_of(const Array& a) const {
    return a.is_vector || options_.transpose ? a.view.transposed() : a.view;
  }

  // X is fetched if it is the smaller operand, if A is sparse, or if only that gives a float64 product. Otherwise A
  // goes to its holders.
  void multiply_by_stored(Client& client, const Array& a, const StoredMatrix& x) {
    const MatrixInfo& info = x.info();
    const MatrixView left = left_of(a);
    set_shape(cli::shape_of(a), shape_of(x));
    set_type(info.precision, info.is_complex || left.is_complex);
    const bool is_narrower = common_precision(left.precision, info.precision) != info.precision;
    const bool stays_sparse = info.nonzeros && !left.sparse;
    const std::size_t entries =
        stays_sparse ? 2 * info.nonzeros.value_or(0) : saturating_product({info.rows, info.columns});
    const bool is_needed_here = is_narrower || left.sparse;
    if (saturating_product({entries, entry_size()}) <= memory_ / (is_needed_here ? 1 : 4) &&
        (is_needed_here || (info.columns <= left.rows && !stays_sparse))) {
      multiply_at_hand(client, a, fetch(client, x, stays_sparse));
    } else {
      send_to_holders(client, dense_operand(options_.left, a, options_.reading, "A"), x);
    }
  }

  static Array fetch(Client& client, const StoredMatrix& x, bool is_sparse) {
    if (!is_sparse) {
      const Product fetched = client.get(x);
      warn(fetched.report.warnings);
      return Array::of(fetched.matrix);
    }
    SparseRows fetched = client.get_sparse(x, storage_of(x.info().precision));
    warn(fetched.report.warnings);
    const HeldView held = hold(std::move(fetched.matrix));
    return {.owner = held.owner, .view = held.view};
  }

  void send_to_holders(Client& client, const Array& a, const StoredMatrix& x) {
    const MatrixInfo& info = x.info();
    const MatrixView left = left_of(a);
    deliver_in_waves(client, left.rows, info.columns, [&](std::size_t memory, const Take& take) {
      return in_panels(left.transposed(), a, info.columns, memory, [&](std::size_t first, const MatrixView& panel) {
        const Product part = client.multiply_transposed(x, panel);
        take({.first_row = first, .first_column = 0, .values = part.matrix.view().transposed()});
        return part.report;
      });
    });
    warn_if_narrowed(x, left.precision);
  }

  void multiply_among_agents(Client& client, const StoredMatrix& a, const StoredMatrix& b) {
    set_type(a.info().precision, a.info().is_complex || b.info().is_complex);
    if (!output_) {
      report_ = client.multiply(a, b, bare_name(options_.output), {.a = options_.transpose}).report;
      return;
    }
    const std::size_t bytes = saturating_product({shape_.front(), shape_.back(), entry_size()});
    if (bytes > memory_ && !output_->takes_tiles()) {
      throw InputError(fmt::format(
          "the product is fetched whole, and its {} are beyond this command's memory, {}; store it with -o @NAME, "
          "write it to a .npy file, or raise --memory",
          format_bytes(bytes), format_bytes(memory_)));
    }
    // If writing to a file fails, the product stays stored. A pipe is written after the removal, so that the SIGPIPE of
    // `| head` leaves nothing behind.
    const bool may_end_by_sigpipe = !output_->file.can_seek();
    Fetched fetched;
    {
      TemporaryMatrix temporary(client, "tmp", report_.warnings);
      const StoredProduct product = client.multiply(a, b, temporary.name(), {.a = options_.transpose});
      report_ = product.report;
      try {
        fetched.fetch(client, product.matrix, storage_of(precision_), {0, shape_.front()}, *output_);
        if (!may_end_by_sigpipe) fetched.write_rest(*output_);
      } catch (...) {
        temporary.keep();
        warn(std::vector{
            fmt::format("the product stays on the cluster as {}; get or remove it", quote(temporary.name()))});
        throw;
      }
    }
    if (may_end_by_sigpipe) fetched.write_rest(*output_);
  }

  void multiply_stored(Client& client, const StoredMatrix& a, const Array& x) {
    set_type(a.info().precision, a.info().is_complex || x.view.is_complex);
    const std::size_t rows = options_.transpose ? a.info().columns : a.info().rows;
    const auto times = [&](const MatrixView& panel) {
      return options_.transpose ? client.multiply_transposed(a, panel) : client.multiply(a, panel);
    };
    if (memory_for(rows, x.view.columns, saturating_product({x.view.rows, x.view.columns})) <= memory_) {
      deliver(client, times(x.view));
      return;
    }
    deliver_in_waves(client, rows, x.view.columns, [&](std::size_t memory, const Take& take) {
      return in_panels(x.view, x, rows, memory, [&](std::size_t first, const MatrixView& panel) {
        const Product part = times(panel);
        take({.first_row = 0, .first_column = first, .values = part.matrix.view()});
        return part.report;
      });
    });
  }

  // Has a stored matrix with `rows` rows multiply the columns of `factor`, a view of `file`, as many at a time as fit.
  Report in_panels(const MatrixView& factor, const Array& file, std::size_t rows, std::size_t memory,
                   const std::function<Report(std::size_t first, const MatrixView& panel)>& multiply) const {
    const std::size_t width =
        std::max<std::size_t>(1, memory / std::max<std::size_t>(memory_for(rows, 1, factor.rows), 1));
    ReportSum reports;
    for (const auto [done, count] : split({0, factor.columns}, width)) {
      reports.add(multiply(done, columns_of(factor, done, count)), real(count) / real(factor.columns));
      release_pages(file.owner);
    }
    return reports.total();
  }

  void multiply_at_hand(Client& client, const Array& a, const Array& x) {
    const MatrixView left = left_of(a);
    set_type(common_precision(left.precision, x.view.precision), left.is_complex || x.view.is_complex);
    if (memory_for(left.rows, x.view.columns, entry_count(left) + entry_count(x.view)) <= memory_) {
      deliver(client, client.multiply(left, x.view));
      return;
    }
    deliver_in_waves(client, left.rows, x.view.columns, [&](std::size_t memory, const Take& take) {
      return client.multiply_in_waves(left, x.view, memory, [&](const Tile& tile) {
        take(tile);
        release_pages(a.owner);
        release_pages(x.owner);
      });
    });
  }

  // Operands count twice (as read and as sent), and the result four times (itself, its parity and a copy of each).
  [[nodiscard]] std::size_t memory_for(std::size_t rows, std::size_t columns, std::size_t operand_elements) const {
    return std::min(saturating_product({is_complex_ ? 8U : 2U, operand_elements, sizeof(double)}), SIZE_MAX / 2) +
           std::min(saturating_product({4, rows, columns, entry_size()}), SIZE_MAX / 2);
  }

  void deliver_in_waves(Client& client, std::size_t rows, std::size_t columns,
                        const std::function<Report(std::size_t memory, const Take&)>& in_waves) {
    const std::size_t result = saturating_product({rows, columns, entry_size()});
    if (output_ && output_->takes_tiles()) {
      NpyTileWriter writer = output_->start_tiles(
          {.precision = precision_, .rows = rows, .columns = columns, .is_complex = is_complex_}, shape_);
      report_ = in_waves(memory_, [&](const Tile& tile) { writer.write(tile); });
      return;
    }
    if (result > memory_ / 2) {
      throw InputError(
          fmt::format("{}: a result of {} is beyond half of this command's memory, {}; write it to a .npy file, which "
                      "is filled in waves, or raise --memory",
                      printable(options_.output), format_bytes(result), format_bytes(memory_)));
    }
    Product product{.matrix = allocate_matrix(precision_, rows, columns, is_complex_), .report = {}};
    product.report = in_waves(memory_ - result, [&](const Tile& tile) {
      place(product.matrix, tile.first_row, tile.first_column, tile.values);
    });
    deliver(client, product);
  }

  void deliver(Client& client, const Product& product) {
    require_inputs_unchanged();  // before anything goes to a pipe or the cluster, from where it cannot be taken back
    report_ = product.report;
    if (output_) {
      write_matrix(output_->file, output_->format, product.matrix.view(), shape_);
    } else {
      std::ranges::copy(client.put(bare_name(options_.output), product.matrix.view()).warnings(),
                        std::back_inserter(report_.warnings));
    }
  }

  const Options& options_;
  std::size_t memory_;
  std::optional<Output> output_;  // output_, a_ and x_ are each empty for a stored matrix (@NAME)
  std::optional<Array> a_;
  std::optional<Array> x_;
  Shape shape_;
  Precision precision_ = Precision::float64;
  bool is_complex_ = false;
  Report report_;
};

}  // namespace

void multiply(const Options& options) {
  require_one_place_to_run(options);
  if (options.left == "-" && options.right == "-")
    throw InputError("only one operand can be standard input; name a file for the other");
  Multiplication(options).run();
}

}  // namespace prorata::cli
