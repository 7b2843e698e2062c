#include "sink/store/segment_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/kernels/complex.hpp"
#include "prorata/error.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

constexpr std::size_t entries_at_once = std::size_t{1} << 22;  // between two looks at the messages

}  // namespace

SegmentWriter::SegmentWriter(Session& session, Entry entry, std::size_t rows_expected)
    : session_(session),
      entry_(std::move(entry)),
      rows_expected_(rows_expected),
      row_bytes_(entry_.columns * size_of(entry_.storage)),
      chunk_rows_(entry_.has_transpose ? SIZE_MAX
                                       : std::max(session.settings().chunk_bytes / std::max<std::size_t>(row_bytes_, 1),
                                                  Code::data_max)),
      sparse_buffer_{entry_.columns / (entry_.orientation.is_complex ? 2 : 1), entry_.storage,
                     entry_.orientation.is_complex},
      upload_(session, entry_, rows_expected) {}

Task<void> SegmentWriter::add(const MatrixPiece& piece) {
  const MatrixView values = entry_.orientation.is_by_columns ? piece.values.transposed() : piece.values;
  const std::string place = piece.name.empty() ? "" : printable(piece.name) + ": ";
  if (entry_.first_row + rows_ + values.rows > limits::dimension) {
    throw InputError(fmt::format("{}{} would be too large: neither side may exceed {}; split it", place,
                                 quote(entry_.name), limits::dimension));
  }
  if (entry_.columns == 0) {
    rows_ += values.rows;
    co_return;
  }
  Rounding rounding(entry_.storage, entry_.orientation);
  try {
    const HeldView held = by_rows(values);
    const Task<void> task =
        entry_.is_sparse() ? add_sparse(held.view, piece.first, rounding) : add_dense(held.view, piece.first, rounding);
    co_await task;
  } catch (const InputError& error) {
    throw InputError(place + error.what());
  }
  if (rounding.largest_change() <= largest_change_) co_return;
  largest_change_ = rounding.largest_change();
  warning_ = place + rounding.warning().value_or("");
}

Task<NewSegment> SegmentWriter::finish(const Commit& commit) {
  const HeldView rest = buffered();
  const Task<NewSegment> task =
      rows_buffered_ == rows_ ? upload_whole(session_, entry_, rest.view, commit) : upload_.finish(rest.view, commit);
  NewSegment written = co_await task;
  if (!warning_.empty()) add_caveat(written, warning_);
  co_return written;
}

Task<void> SegmentWriter::add_dense(const MatrixView& values, std::size_t first_row, Rounding& rounding) {
  for (std::size_t done = 0; done < values.rows;) {
    if (rows_buffered_ == chunk_rows_) {
      const HeldView chunk = buffered();
      const std::size_t sent = co_await upload_.add(chunk.view);
      rows_buffered_ -= sent;
      std::ranges::copy(std::span(buffer_).subspan(sent * row_bytes_, rows_buffered_ * row_bytes_), buffer_.begin());
    }
    const std::size_t count =
        std::min({values.rows - done, chunk_rows_ - rows_buffered_, divide_up(entries_at_once, entry_.columns)});
    convert(as_dense(slice_of(values, 0, {done, count})).view, first_row + done, rounding);
    done += count;
    bytes_ += count * row_bytes_;
    note_progress();
    co_await session_.yield();
  }
}

Task<void> SegmentWriter::add_sparse(const MatrixView& values, std::size_t first_row, Rounding& rounding) {
  const std::size_t chunk_bytes = session_.settings().chunk_bytes;
  const std::size_t step = divide_up(chunk_bytes, 64);  // in entries, so that a chunk is not overshot by much
  const RowRange all{0, values.rows};
  const std::vector<RowRange> slices =
      values.sparse ? split_by_entries(values, all, step) : split(all, divide_up(step, entry_.columns));
  for (const RowRange rows : slices) {
    if (sparse_bytes_buffered() >= chunk_bytes && !entry_.has_transpose) {
      const HeldView chunk = buffered();
      co_await upload_.add(chunk.view);
      keep_first_rows(sparse_buffer_, rows_buffered_ = 0);
    }
    const std::size_t before = sparse_bytes_buffered();
    append_rows(sparse_buffer_, slice_of(values, 0, rows), rounding, first_row + rows.first);
    rows_buffered_ += rows.count;
    rows_ += rows.count;
    bytes_ += sparse_bytes_buffered() - before;
    note_progress();
    co_await session_.yield();
  }
}

void SegmentWriter::convert(const MatrixView& rows, std::size_t first_row, Rounding& rounding) {
  // Reserved memory is not touched until it is needed.
  if (!entry_.has_transpose) buffer_.reserve(chunk_rows_ * row_bytes_);
  buffer_.resize(std::max(buffer_.size(), (rows_buffered_ + rows.rows) * row_bytes_));
  std::byte* const to = &buffer_[rows_buffered_ * row_bytes_];
  rows_buffered_ += rows.rows;
  rows_ += rows.rows;
  if (rows.convert == nullptr && own_storage(rows) == entry_.storage &&
      rows.is_complex == entry_.orientation.is_complex) {
    copy_bits(rows, to, rows.columns);
    return;
  }
  const Interleaved parts = entry_.orientation.is_complex ? interleaved(rows) : Interleaved{.view = rows};
  for_each_panel({parts.view}, {0, rows.rows}, [&](RowRange some, std::span<double> panel) {
    for (std::size_t row = 0; !holds_all_of(entry_.storage, own_storage(rows)) && row < some.count; ++row)
      rounding.apply(first_row + some.first + row, panel.subspan(row * entry_.columns, entry_.columns));
    store_as(entry_.storage, panel, 1, to + (some.first * row_bytes_));
  });
}

HeldView SegmentWriter::buffered() const {
  if (!entry_.is_sparse())
    return {row_major(buffer_.data(), entry_.storage, rows_buffered_, entry_.columns, entry_.precision)};
  return sparse_buffer_.is_complex ? interleaved_sparse(sparse_buffer_.view()) : HeldView{sparse_buffer_.view()};
}

std::size_t SegmentWriter::sparse_bytes_buffered() const {
  return sparse_buffer_.values.size() +
         ((sparse_buffer_.indices.size() + sparse_buffer_.rows()) * sizeof(std::uint32_t));
}

void SegmentWriter::note_progress() const {
  session_.activity = {.phase = "uploading",
                       .fraction = rows_ <= rows_expected_ ? real(rows_) / real(rows_expected_) : 0,
                       .bytes = bytes_};
}

}  // namespace prorata
