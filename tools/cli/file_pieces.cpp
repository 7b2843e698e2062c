#include "tools/cli/file_pieces.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/system/paths.hpp"
#include "compute/kernels/storage.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/sparse_array.hpp"
#include "sink/store/pieces.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"

namespace prorata::cli {
namespace {

// Pipes are left alone, since they can be opened only once.
std::optional<std::size_t> length_in_header(const std::string& path, int axis) {
  std::error_code ignored;
  if (path == "-" || std::filesystem::is_other(expand_home(path), ignored)) return std::nullopt;
  const InputFile file = open_input(path);
  try {
    const std::vector<std::size_t> shape = parse_npy_header(file.mapped.text()).shape;
    return shape.size() == 2 && std::min(shape[0], shape[1]) > 0 && shape[0] <= file.mapped.size() / shape[1]
               ? std::optional(axis == 0 ? shape[0] : shape[1])
               : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

FilePieces::FilePieces(const Options& options, ReadOptions reading, int axis, bool is_append)
    : paths_(options.files), reading_(std::move(reading)), axis_(axis), is_append_(is_append) {
  if (std::ranges::count(paths_, "-") > 1) throw InputError("only one file can be standard input; name the others");
  if (reading_.skip_incomplete && axis == 1 && (paths_.size() > 1 || is_append)) {
    throw InputError(
        "--skip-incomplete could leave other rows out of each group of columns, and so join rows that do not belong "
        "together; give --fill instead");
  }
  bool is_known = true;
  for (const std::string& path : paths_) {
    const std::optional<std::size_t> length = length_in_header(path, axis);
    is_known = is_known && length;
    length_ = is_known ? length_ + length.value_or(0) : 0;
  }
}

std::optional<MatrixPiece> FilePieces::next() {
  for (slab_.reset(); !slab_;) {
    throw_if_interrupted();
    if (reader_) run_on_unchanged_inputs([&] { slab_ = reader_->next(); });
    if (slab_) break;
    reader_.reset();
    if (opened_ == paths_.size()) return std::nullopt;
    const std::string& path = paths_[opened_++];
    InputFile file = open_input(path, throw_if_interrupted);
    watch_input(describe_input(path), file.mapped);
    reader_.emplace(path, std::move(file), reading_, axis_);
    done_ = 0;
  }
  const std::string& path = paths_[opened_ - 1];
  note(slab_->warnings);
  if (!is_append_) require_matrix(path, *slab_);
  if (done_ == 0) compare_names(*slab_);
  const MatrixView values = slab_->is_vector && axis_ == 0 ? slab_->view.transposed() : slab_->view;
  const std::size_t first = std::exchange(done_, done_ + (axis_ == 0 ? values.rows : values.columns));
  return MatrixPiece{
      .values = values, .name = describe_input(path), .first = first, .length = reader_ ? reader_->length() : 0};
}

StoredMatrix FilePieces::put(Client& client, const std::string& name, PutOptions options) {
  options.length = length_;
  const auto next_for_put = [&] {
    std::optional<MatrixPiece> piece = next();
    if (piece) piece->values = for_put(piece->values, piece->name, options);
    return piece;
  };
  std::optional<MatrixPiece> first = next_for_put();
  if (first) choose_sparsity(first->values, options);
  // A sparse file is one piece. With its length, a dense copy that cannot fit fails at once.
  if (first && first->values.sparse && paths_.size() == 1)
    options.length = axis_ == 0 ? first->values.rows : first->values.columns;
  return client.put_pieces(name, [&] { return first ? std::exchange(first, std::nullopt) : next_for_put(); }, options);
}

void FilePieces::note(std::span<const std::string> warnings) {
  warn(warnings);
  warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
}

void FilePieces::compare_names(const Array& slab) {
  if (opened_ == 1) names_ = slab.names;
  if (axis_ == 1 || names_.size() != slab.names.size()) return;
  const auto [first, other] = std::ranges::mismatch(names_, slab.names);
  if (first == names_.end() || is_digits(*first) || is_digits(*other)) return;
  note(std::vector{fmt::format("{}: it has the column {} where {} has {}; they are stacked by position",
                               describe_input(paths_[opened_ - 1]), quote(*other), describe_input(paths_.front()),
                               quote(*first))});
}

void require_matrix(const std::string& path, const Array& array) {
  if (!array.is_vector) return;
  throw InputError(fmt::format("{}: it holds a vector of shape {}; reshape it to a row or a column to store it",
                               describe_input(path), format_shape(shape_of(array))));
}

void choose_sparsity(const MatrixView& first, PutOptions& options) {
  if (!first.sparse || options.sparse) return;
  const Storage storage = options.storage.value_or(default_storage(first, options.dtype.value_or(first.precision)));
  options.sparse = !is_smaller_dense(options.axis == 0 ? first : first.transposed(), storage);
}

MatrixView for_put(MatrixView view, const std::string& name, const PutOptions& options) {
  if (view.is_complex && options.dtype && !options.is_complex)
    throw InputError(fmt::format("{}: it holds complex numbers; give --dtype complex128 or complex64", name));
  // Text has no type of its own, so it is held in the dtype.
  if (!view.storage && view.convert == nullptr && options.dtype == Precision::float32)
    view.convert = loader_of(Storage::float64);
  return view;
}

}  // namespace prorata::cli
