#pragma once

#include <string>
#include <vector>

#include "sink/store/streamed_upload.hpp"

namespace prorata {

// Writes a segment from rows of any type and order, dense or sparse, given bit by bit. It converts them into a buffer
// of one chunk, and uploads that whenever it is full. A segment that never fills it, or that is to have a second copy,
// goes up whole.
class SegmentWriter {
 public:
  // `entry` and `rows_expected` are as for a StreamedUpload.
  SegmentWriter(Session& session, Entry entry, std::size_t rows_expected);

  // `piece` has the user's orientation and the entry's width. Throws InputError at an entry that does not fit its type.
  Task<void> add(const MatrixPiece& piece);
  [[nodiscard]] std::size_t rows() const { return rows_; }
  // There must be some rows.
  Task<NewSegment> finish(const Commit& commit);

 private:
  Task<void> add_dense(const MatrixView& values, std::size_t first_row, Rounding& rounding);
  Task<void> add_sparse(const MatrixView& values, std::size_t first_row, Rounding& rounding);
  void convert(const MatrixView& rows, std::size_t first_row, Rounding& rounding);
  [[nodiscard]] HeldView buffered() const;
  [[nodiscard]] std::size_t sparse_bytes_buffered() const;
  void note_progress() const;

  Session& session_;
  Entry entry_;
  std::size_t rows_expected_;
  std::size_t row_bytes_;
  std::size_t chunk_rows_;
  std::vector<std::byte> buffer_;
  SparseMatrix sparse_buffer_;
  std::size_t bytes_ = 0;  // of all rows so far
  std::size_t rows_ = 0;
  std::size_t rows_buffered_ = 0;
  StreamedUpload upload_;
  double largest_change_ = 0;  // by rounding
  std::string warning_;        // of that change
};

}  // namespace prorata
