#include "sink/read/moments.hpp"

#include "compute/kernels/moments.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

Task<std::vector<Moments>> read_moments(StoredPart& part, RowRange rows, Lines lines, Report& report) {
  const RowRange columns{0, part.metadata().columns};
  MomentSum sum(lines, columns.count);
  const TakeRows take = [&](std::size_t first, RowsRead& values) -> Task<void> {
    if (first == 0) sum = MomentSum(lines, columns.count);  // in case the rows come again
    if (const auto* dense = std::get_if<Matrix>(&values)) {
      sum.add_dense(first, {dense->elements<double>(), dense->rows * dense->columns});
    } else {
      for_each_entry(view_of(values), [&](std::size_t row, std::size_t column, double entry) {
        sum.add_entry(first + row, column, entry);
      });
    }
    part.session().activity = {.phase = "reading the columns' means", .fraction = real(first) / real(rows.count)};
    co_return;
  };
  co_await read_rows(part, std::span(&rows, 1), std::span(&columns, 1), take, report, Fidelity::to_rounding);
  co_return sum.take(rows.count);
}

}  // namespace

Task<ColumnMoments> column_moments(Session& session, Stored& stored, bool of_transpose) {
  require_real({.is_complex = stored.info.is_complex});
  const Lines lines = of_transpose == (stored.info.axis == 1) ? Lines::columns : Lines::rows;
  MomentSum sum(lines, stored.front().columns);
  Report report = empty_report(session);
  const SegmentAction add = [&](StoredPart& part, RowRange rows) -> Task<void> {
    std::vector<Moments> found = part.metadata().moments;
    const std::size_t count = lines == Lines::rows ? rows.count : part.metadata().columns;
    if (of_transpose || rows.count != part.rows() || found.size() != count)
      found = co_await read_moments(part, rows, lines, report);
    sum.add(part.entry().first_row + rows.first, found);
  };
  const RowRange all{0, stored.front().columns == 0 ? 0 : stored.rows};
  co_await for_each_segment(session, stored, all, add);
  co_return ColumnMoments{.columns = sum.take(stored.rows), .report = report};
}

}  // namespace prorata
