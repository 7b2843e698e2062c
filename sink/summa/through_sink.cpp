#include "sink/summa/through_sink.hpp"

#include <algorithm>

#include "compute/kernels/complex.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/report.hpp"
#include "sink/store/put.hpp"
#include "sink/store/segment_writer.hpp"

namespace prorata {
namespace {

bool is_held_transposed(const StoredOperand& operand) {
  return operand.is_transposed != (operand.stored.info.axis == 1);
}

// Adds to `sum` the transpose of some rows of the product, over part of the inner dimension.
Task<void> add_tile(Session& session, StoredOperand a, StoredOperand b, RowRange rows, RowRange inner, Matrix& sum,
                    Report& report) {
  Selection selection;
  (a.is_transposed ? selection.columns : selection.rows).emplace(1, rows);
  (a.is_transposed ? selection.rows : selection.columns).emplace(1, inner);
  const Product read = co_await get(session, a.stored, selection);
  for (const std::string& faulty : read.report.faulty) note_faulty(report, faulty);
  if (read.matrix.is_complex && a.is_conjugated != b.is_conjugated) conjugate(read.matrix);
  const MatrixView factor = a.is_transposed ? read.matrix.view() : read.matrix.view().transposed();
  const Product product =
      co_await multiply(session, b.stored, factor, b.is_transposed ? Form::plain : Form::transposed, inner);
  const Matrix& term = product.matrix;
  if (term.is_complex && b.is_conjugated) conjugate(term);
  report = sum_of(report, product.report);
  if (!sum.data) sum = zero_matrix(Precision::float64, term.rows, term.columns, term.is_complex);
  with_element_type(term.precision, [&]<typename T> {
    for (std::size_t i = 0; i < bytes_of(term).size() / sizeof(T); ++i)
      sum.elements<double>()[i] += term.elements<T>()[i];
  });
}

// Only a whole read is tested against the checksums. If that finds a wrong holder, later reads avoid it.
Task<void> check_all_of(Session& session, Stored& stored) {
  const RowRange rows{0, stored.rows};
  const RowRange columns{0, stored.front().columns};
  const TakeRows ignore = [](std::size_t /*first*/, RowsRead& /*rows*/) -> Task<void> { co_return; };
  Report report;
  co_await read_rows(session, stored, std::span(&rows, 1), std::span(&columns, 1), ignore, report);
}

// Fetches B a chunk of columns at a time, and has A's holders multiply by each. The sink holds the whole product.
Task<void> write_by_fetching_b(Session& session, StoredOperand a, StoredOperand b, SegmentWriter& writer,
                               Report& report) {
  const MatrixView left = a.shape();
  const MatrixView right = b.shape();
  const Matrix whole = allocate_matrix(left.precision, left.rows, right.columns, left.is_complex || right.is_complex);
  const std::size_t width = divide_up(session.settings().chunk_bytes / sizeof(double), right.rows);
  if (width < right.columns) co_await check_all_of(session, b.stored);
  for (const RowRange columns : split({0, right.columns}, width)) {
    Selection selection;
    (b.is_transposed ? selection.rows : selection.columns).emplace(1, columns);
    const Product read = co_await get(session, b.stored, selection);
    for (const std::string& faulty : read.report.faulty) note_faulty(report, faulty);
    if (read.matrix.is_complex && a.is_conjugated != b.is_conjugated) conjugate(read.matrix);
    const MatrixView factor = b.is_transposed ? read.matrix.view().transposed() : read.matrix.view();
    const Product product =
        co_await multiply(session, a.stored, factor, a.is_transposed ? Form::transposed : Form::plain);
    if (product.matrix.is_complex && a.is_conjugated) conjugate(product.matrix);
    report = sum_of(report, product.report);
    place(whole, 0, columns.first, product.matrix.view());
  }
  const MatrixPiece piece{.values = whole.view()};
  co_await writer.add(piece);
}

// Fetches A a chunk at a time, and has B's holders multiply by each.
Task<void> write_by_fetching_a(Session& session, StoredOperand a, StoredOperand b, SegmentWriter& writer,
                               Report& report) {
  const MatrixView left = a.shape();
  const MatrixView right = b.shape();
  const std::size_t entries_max =
      session.settings().chunk_bytes / sizeof(double) / (left.is_complex || right.is_complex ? 4 : 1);
  // If both are held along the inner dimension, as in the Gram matrix of a tall A, cutting that reads each only once.
  const bool cuts_inner = is_held_transposed(a) && !is_held_transposed(b);
  const std::size_t height =
      std::clamp<std::size_t>(entries_max / (right.columns + (cuts_inner ? 0 : left.columns)), 1, left.rows);
  const std::size_t depth = cuts_inner ? divide_up(entries_max, height) : left.columns;
  if (height < left.rows || depth < left.columns) co_await check_all_of(session, a.stored);

  for (const RowRange rows : split({0, left.rows}, height)) {
    Matrix sum;
    for (const RowRange inner : split({0, left.columns}, depth))
      co_await add_tile(session, a, b, rows, inner, sum, report);
    if (left.precision == Precision::float32)
      round_to(Storage::float32, {sum.elements<double>(), bytes_of(sum).size() / sizeof(double)});
    const MatrixPiece piece{.values = sum.view().transposed()};
    co_await writer.add(piece);
  }
}

}  // namespace

Task<NewMatrix> multiply_through_sink(Session& session, StoredOperand a, StoredOperand b, std::string name) {
  const MatrixView left = a.shape();
  const MatrixView right = b.shape();
  const MatrixView shape{.precision = left.precision,
                         .rows = left.rows,
                         .columns = right.columns,
                         .is_complex = left.is_complex || right.is_complex};
  SegmentWriter writer(session, new_entry(session, std::move(name), shape, {}), left.rows);
  // A is fetched as dense rows. If it is sparse, they could far outweigh both B and the product.
  const bool fetches_b = a.stored.front().is_sparse() && 8 * right.columns < left.columns;
  Report report;
  const Task<void> task = (fetches_b ? write_by_fetching_b : write_by_fetching_a)(session, a, b, writer, report);
  co_await task;
  const Commit commit = as_new_version(session);
  NewSegment written = co_await writer.finish(commit);
  add_new(std::exchange(written.warnings, {}), report.warnings);
  add_new(std::exchange(written.caveats, {}), report.caveats);
  co_return NewMatrix{.stored = handle_on(std::move(written)), .report = std::move(report)};
}

}  // namespace prorata
