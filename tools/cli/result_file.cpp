#include "tools/cli/result_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/matrix_market.hpp"
#include "sink/formats/npz.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"

namespace prorata::cli {
namespace {

Format checked_format(const std::string& word) {
  require_file(word, "the output");
  return output_format(word);
}

}  // namespace

std::filesystem::path output_path(const std::string& word) { return word == "-" ? "/dev/stdout" : expand_home(word); }

void require_other_file(const std::string& output, const std::string& input) {
  std::error_code missing;
  if (input != "-" && std::filesystem::equivalent(output_path(output), expand_home(input), missing))
    throw InputError(printable(output) + ": this is the input, which would be lost; write to another file");
}

void reserve_standard_output_for(const AtomicFile& file) {
  if (file.is_standard_output()) dup2(STDERR_FILENO, STDOUT_FILENO);  // `file` has a descriptor of its own
}

Output::Output(const std::string& word)
    : format(checked_format(word)),
      file(output_path(word)),
      name(file.is_standard_output() ? "standard output" : printable(word)) {
  if (format == Format::npy && file.is_terminal()) format = Format::csv;  // binary data would garble the screen
  reserve_standard_output_for(file);
  discard_on_truncation(&file);
}

Output::~Output() { discard_on_truncation(nullptr); }

void Output::commit() {
  throw_if_interrupted();
  file.commit();
}

NpyTileWriter Output::start_tiles(const MatrixView& whole, const std::vector<std::size_t>& shape, bool is_by_columns) {
  file.clear();
  const std::size_t bytes = saturating_product({whole.rows, whole.columns, entry_bytes(whole)});
  if (const std::size_t available = file.free_bytes().value_or(bytes); bytes > available) {
    throw InputError(
        fmt::format("{}: the result needs {}, and its disk has {} free; free some space or write elsewhere", name,
                    format_bytes(bytes), format_bytes(available)));
  }
  return {file, whole, shape, is_by_columns};
}

void Fetched::fetch(Client& client, const StoredMatrix& stored, Storage type, Range rows, Output& output,
                    bool is_sparse) {
  const MatrixInfo& info = stored.info();
  require_format_for(output.format, info.is_complex);
  view = row_major(nullptr, type, rows.count, info.columns,
                   type == Storage::float32 ? Precision::float32 : Precision::float64);
  view.is_complex = info.is_complex;
  const Selection selection{.rows = std::vector{rows}};
  sparse.reset();
  if (is_sparse) {
    SparseRows read = client.get_sparse(stored, type, selection);
    sparse = std::move(read.matrix);
    report = std::move(read.report);
    return;
  }
  if (output.takes_tiles()) {
    NpyTileWriter writer = output.start_tiles(view, {view.rows, view.columns}, info.axis == 1);
    report = client.get_in_waves(stored, type, selection, [&](const Tile& tile) { writer.write(tile); });
    return;
  }
  entries = Bytes::allocate(saturating_product({view.rows, view.columns, entry_bytes(view)}));
  view.data = entries.data();
  report = client.get_as(stored, type, entries.data(), selection);
}

void Fetched::write_rest(Output& output) const {
  if (sparse) {
    output.format == Format::npz ? write_sparse_npz(output.file, *sparse) : write_matrix_market(output.file, *sparse);
  } else if (!output.takes_tiles()) {
    write_matrix(output.file, output.format, view, {view.rows, view.columns});
  }
}

}  // namespace prorata::cli
