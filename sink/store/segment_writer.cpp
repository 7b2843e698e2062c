#include "sink/store/segment_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/kernels/complex.hpp"
#include "prorata/error.hpp"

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
  for (std::size_t done = 0; done < values.rows;) {
    if (rows_buffered_ == chunk_rows_) {
      const std::size_t sent = co_await upload_.add(buffered());
      rows_buffered_ -= sent;
      std::ranges::copy(std::span(buffer_).subspan(sent * row_bytes_, rows_buffered_ * row_bytes_), buffer_.begin());
    }
    const std::size_t count =
        std::min({values.rows - done, chunk_rows_ - rows_buffered_, divide_up(entries_at_once, entry_.columns)});
    try {
      convert(part_of(values, {{done, count}, 0, values.columns}), piece.first + done, rounding);
    } catch (const InputError& error) {
      throw InputError(place + error.what());
    }
    done += count;
    note_progress();
    co_await session_.yield();
  }
  if (rounding.largest_change() <= largest_change_) co_return;
  largest_change_ = rounding.largest_change();
  warning_ = place + rounding.warning().value_or("");
}

Task<NewSegment> SegmentWriter::finish(const Commit& commit) {
  const Task<NewSegment> task =
      rows_buffered_ == rows_ ? upload_whole(session_, entry_, buffered(), commit) : upload_.finish(buffered(), commit);
  NewSegment written = co_await task;
  if (!warning_.empty()) written.warnings.push_back(warning_);
  co_return written;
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

MatrixView SegmentWriter::buffered() const {
  return row_major(buffer_.data(), entry_.storage, rows_buffered_, entry_.columns, entry_.precision);
}

void SegmentWriter::note_progress() const {
  session_.activity = {.phase = "uploading",
                       .fraction = rows_ <= rows_expected_ ? real(rows_) / real(rows_expected_) : 0,
                       .bytes = rows_ * row_bytes_};
}

}  // namespace prorata
