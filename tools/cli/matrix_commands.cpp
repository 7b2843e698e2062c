#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/client.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/file_pieces.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/result_file.hpp"

namespace prorata::cli {

namespace {

struct EntryType {
  Storage storage = Storage::float64;
  bool is_complex = false;
};

std::optional<EntryType> type_called(std::string_view name) {
  for (const Storage storage : {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8}) {
    for (const bool is_complex : {false, true}) {
      if (name == name_of(storage, is_complex)) return EntryType{storage, is_complex};
    }
  }
  return std::nullopt;
}

PutOptions put_options(const Options& options) {
  PutOptions chosen{.with_transpose = options.transpose, .axis = options.axis};
  if (const std::optional<EntryType> dtype = type_called(options.dtype)) {
    chosen.dtype = static_cast<Precision>(dtype->storage);
    chosen.is_complex = dtype->is_complex;
  }
  if (const std::optional<EntryType> storage = type_called(options.storage)) chosen.storage = storage->storage;
  if (options.sparse || options.dense) chosen.sparse = options.sparse;
  return chosen;
}

// A Python slice without a step.
Range rows_in(const std::string& slice, std::size_t count) {
  const std::size_t colon = slice.find(':');
  const auto bound = [&](std::string_view text, std::size_t otherwise) {
    std::ptrdiff_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (colon == std::string::npos || end != text.end() || (error != std::errc{} && !text.empty()))
      throw InputError(fmt::format("--rows: {} is not FIRST:END, such as 10:20, :5 or -3:", quote(slice)));
    const auto all = static_cast<std::ptrdiff_t>(count);
    return text.empty() ? otherwise
                        : static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(value < 0 ? value + all : value, 0, all));
  };
  const std::size_t first = bound(std::string_view(slice).substr(0, colon), 0);
  return {first, minus_or_zero(bound(std::string_view(slice).substr(colon + 1), count), first)};
}

}  // namespace

void put(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  PutOptions chosen = put_options(options);
  const std::string name = bare_name(options.name);
  const auto put_whole = [&](const std::string& path) {
    const Array a = load_operand(path, options.reading);
    require_matrix(path, a);
    const MatrixView view = for_put(a.view, describe_input(path), chosen);
    choose_sparsity(view, chosen);
    const Interactive interactive(client);
    return client.put_as(name, view, chosen);
  };
  const auto put_pieces = [&] {
    FilePieces pieces(options, options_for(options.reading), options.axis, false);
    const Interactive interactive(client);
    return pieces.put(client, name, chosen);
  };
  // A second copy is made from the whole matrix, which a single file can give in place.
  const StoredMatrix stored =
      options.transpose && options.files.size() == 1 ? put_whole(options.files.front()) : put_pieces();
  warn(stored.warnings());
  print_stored(stored.info(), stored.warnings(), options.json);
}

void append(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  const StoredMatrix before = client.open(bare_name(options.name));
  FilePieces pieces(options, options_for(options.reading), before.info().axis, true);
  const StoredMatrix stored = [&] {
    const Interactive interactive(client);
    return client.append_pieces(before, [&] { return pieces.next(); }, pieces.length());
  }();
  warn(stored.warnings());
  print_stored(stored.info(), stored.warnings(), options.json);
}

void get(const Options& options) {
  const std::string slice = options.rows.empty() ? ":" : options.rows;
  rows_in(slice, 0);
  Output output(options.output);
  if (output.format == Format::npz && options.dtype == name_of(Storage::float16))
    throw InputError("--dtype: SciPy's sparse matrices cannot hold float16; choose float32, or write a .npy file");
  Client client = Client::connect(options.cluster_file());
  Fetched fetched;
  {
    const Interactive interactive(client);
    retry_if_replaced([&] {
      const StoredMatrix stored = client.open(bare_name(options.name));
      const MatrixInfo& info = stored.info();
      const EntryType type =
          type_called(options.dtype).value_or(EntryType{storage_of(info.precision), info.is_complex});
      if (type.is_complex != info.is_complex) {
        throw InputError(fmt::format("--dtype: {} is {}; choose a {} type, or leave the flag out", quote(info.name),
                                     name_of_dtype(info.precision, info.is_complex),
                                     info.is_complex ? "complex" : "real"));
      }
      const bool is_sparse = output.format == Format::npz || (output.format == Format::mtx && info.nonzeros);
      fetched.fetch(client, stored, type.storage, rows_in(slice, info.rows), output, is_sparse);
    });
  }
  fetched.write_rest(output);
  output.commit();
  warn(fetched.report.warnings);
  print_product(fetched.report, name_of(own_storage(fetched.view), fetched.view.is_complex),
                {fetched.view.rows, fetched.view.columns}, output.name, options.json);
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
