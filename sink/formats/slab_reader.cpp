#include "sink/formats/slab_reader.hpp"

#include <algorithm>

#include "base/invariant.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"
#include "sink/formats/matrix_file.hpp"
#include "sink/formats/matrix_market.hpp"
#include "sink/formats/packed/compression.hpp"
#include "sink/formats/text_encoding.hpp"

namespace prorata {
namespace {

constexpr std::size_t line_ends_min = 16;  // in a slab of text, so that a table's form shows even if its rows are long

// Copies a slab of whole rows from a mapped file that is in column-major order. Each column lies in other pages, and
// the system maps many more around them, so they are freed again after some columns.
Array gathered(const Array& slab) {
  constexpr std::size_t columns_at_once = 256;
  const MatrixView from = slab.view.transposed();
  const bool is_plain = from.convert == nullptr;
  Array copy{.owner = {}, .view = from};
  if (!is_plain) copy.view.convert = loader_of(storage_of(from.precision));
  const std::size_t size = is_plain ? entry_bytes(from) : size_of(from.precision) * (from.is_complex ? 2 : 1);
  const Bytes bytes = Bytes::allocate(from.rows * from.columns * size);
  for (const RowRange some : split({0, from.rows}, columns_at_once)) {
    std::byte* to = bytes.data() + (some.first * from.columns * size);
    if (is_plain) copy_bits(slice_of(from, 0, some), to, from.columns);
    if (!is_plain) copy_to({slice_of(from, 0, some)}, to, static_cast<std::ptrdiff_t>(from.columns));
    release_pages(slab.owner);
  }
  copy.owner = bytes.share();
  copy.view.data = bytes.data();
  copy.view.first = 0;
  copy.view.row_stride = static_cast<std::ptrdiff_t>(from.columns);
  copy.view = copy.view.transposed();
  return copy;
}

}  // namespace

std::optional<Array> SlabReader::next() {
  if (read_ == nullptr) return std::nullopt;
  return with_file_name(path_, [&] { return (this->*read_)(); });
}

Array SlabReader::start() {
  if (is_npy(file_.mapped.text())) return start_mapped();
  read_more(compression_mark_bytes);
  is_packed_ = is_compressed(buffer_);
  if (is_packed_)
    file_.stream =
        decompressing(Bytes::own(std::exchange(buffer_, {})), has_more_ ? std::move(file_.stream) : ByteStream());
  has_more_ = has_more_ || is_packed_;
  read_more(slab_bytes_);

  if (has_more_ && is_npy(buffer_)) {
    const NpyForm& form = npy_.emplace(parse_npy_header(buffer_));
    if (form.header.fortran_order == (axis_ == 1) && form.header.shape.size() == 2 && form.line_bytes > 0 &&
        can_cut()) {
      file_.stream = stream_of(Bytes::own(buffer_.substr(form.header.data_offset)), std::move(file_.stream));
      length_ = form.lines;
      read_ = &SlabReader::next_of_npy;
      return next_of_npy();
    }
  } else if (has_more_ && axis_ == 0 && !is_packed(buffer_) && !is_wide_text(buffer_) && !is_matrix_market(buffer_)) {
    done_ = buffer_.size() - as_text({nullptr, std::as_writable_bytes(std::span(buffer_))}).size();
    const std::string_view text = read_lines();
    read_ = &SlabReader::next_of_table;
    return parse_table(text, options_, path_, [&] {
      table_.emplace(text, options_);
      return next_of_table();
    });
  }
  if (has_more_ && !file_.mapped.empty()) return start_whole(file_.mapped);
  read_more(SIZE_MAX);
  return start_whole(Bytes::own(std::move(buffer_)));
}

Array SlabReader::start_mapped() {
  if (file_.mapped.size() <= slab_bytes_ || !can_cut()) return start_whole(file_.mapped);
  mapped_ = parse_npy(file_.mapped);
  if (mapped_.is_vector || mapped_.view.rows * mapped_.view.columns == 0) return start_whole(file_.mapped);
  length_ = axis_ == 0 ? mapped_.view.rows : mapped_.view.columns;
  read_ = &SlabReader::next_mapped;
  return next_mapped();
}

// Appends to the buffer, which decompression may not make larger than the user allows.
void SlabReader::read_more(std::size_t count) {
  if (is_packed_) count = std::min(count, minus_or_zero(options_.expand_to, buffer_.size()) + 1);
  has_more_ = has_more_ && prorata::read_more(file_.stream, count, buffer_);
  if (is_packed_) require_expansion_within(buffer_.size(), options_.expand_to);
}

Array SlabReader::start_whole(const Bytes& contents) {
  read_ = nullptr;
  return parse_matrix(contents, options_, path_);
}

Array SlabReader::next_mapped() {
  release_pages(mapped_.owner);
  const MatrixView by_axis = axis_ == 0 ? mapped_.view : mapped_.view.transposed();
  const std::size_t line_bytes = by_axis.columns * entry_bytes(by_axis) * (options_.drop.empty() ? 1 : sizeof(double));
  const RowRange lines{done_, std::min(divide_up(slab_bytes_, line_bytes), length_ - done_)};
  Array slab{.owner = mapped_.owner, .view = slice_of(by_axis, 0, lines)};
  if (by_axis.column_stride != 1) slab = gathered(slab);
  if (axis_ == 1) slab.view = slab.view.transposed();
  slab.warnings = std::exchange(mapped_.warnings, {});
  done_ = lines.end();
  if (done_ == length_) read_ = nullptr;
  return drop_columns(std::move(slab), options_.drop);
}

Array SlabReader::next_of_npy() {
  invariant(npy_.has_value());
  const NpyForm& form = npy_.value();  // NOLINT(bugprone-unchecked-optional-access)
  const std::size_t line_bytes = form.line_bytes;
  const std::size_t count =
      std::min(divide_up(slab_bytes_ / (options_.drop.empty() ? 1 : sizeof(double)), line_bytes), length_ - done_);
  buffer_.clear();
  read_more(count * line_bytes);
  done_ += count;
  std::size_t present = ((done_ - count) * line_bytes) + buffer_.size();
  std::vector<std::string> warnings;
  if (done_ == length_ || !has_more_) {
    // Reading to the end also tests the checksum of compressed data.
    for (std::string rest; has_more_; present += std::exchange(rest, {}).size())
      has_more_ = prorata::read_more(file_.stream, mebibyte, rest);
    form.judge_size(present, warnings);
    read_ = nullptr;
  }
  Array slab = form.array_of({nullptr, std::as_writable_bytes(std::span(buffer_))}, count);
  slab.warnings.insert(slab.warnings.end(), warnings.begin(), warnings.end());
  return drop_columns(std::move(slab), options_.drop);
}

// It stops some way before the end of the slab, because a quoted cell may go on in the next line.
Array SlabReader::next_of_table() {
  invariant(table_.has_value());
  DelimitedReader& table = table_.value();  // NOLINT(bugprone-unchecked-optional-access)
  Array slab = table.read(has_more_ ? divide_up(slab_bytes_, 16) : 0);
  if (!has_more_) {
    read_ = nullptr;
    return slab;
  }
  done_ = static_cast<std::size_t>(table.records().rest().begin() - buffer_.data());
  table.records().continue_in(read_lines());
  return slab;
}

// Drops the text that is done with, reads more, and returns the whole lines.
std::string_view SlabReader::read_lines() {
  constexpr std::string_view line_ends = "\r\n";
  buffer_.erase(0, done_);
  const auto lines = [&] { return std::string_view(buffer_).substr(0, buffer_.find_last_of(line_ends) + 1); };
  const auto has_enough = [&] {
    std::size_t at = 0;
    for (std::size_t found = 0; found < line_ends_min && at != std::string::npos; ++found)
      at = buffer_.find_first_of(line_ends, at + 1);
    return at != std::string::npos && lines().size() >= slab_bytes_ / 2;
  };
  while (has_more_ && !has_enough()) read_more(std::max(slab_bytes_ / 2, buffer_.size()));
  return has_more_ ? lines() : buffer_;
}

}  // namespace prorata
