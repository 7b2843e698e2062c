#include "sink/read/get.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "compute/kernels/complex.hpp"
#include "prorata/error.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

// The chosen ranges, without empty ones.
std::vector<RowRange> ranges_within(const std::optional<std::vector<Range>>& chosen, std::size_t count,
                                    const char* noun) {
  std::vector<RowRange> ranges = chosen.value_or(std::vector{Range{0, count}});
  std::erase_if(ranges, [](RowRange range) { return range.count == 0; });
  for (std::size_t end = 0; const RowRange range : ranges) {
    if (range.first < end || range.first > count || range.count > count - range.first) {
      throw InputError(
          fmt::format("cannot select {} from {} on: the matrix has {}, and ranges must ascend without overlap",
                      format_count(range.count, noun), range.first, count));
    }
    end = range.end();
  }
  return ranges;
}

std::pair<std::size_t, std::size_t> shape_of(const MatrixInfo& info, const Selection& selection) {
  return {count_in(ranges_within(selection.rows, info.rows, "row")),
          count_in(ranges_within(selection.columns, info.columns, "column"))};
}

void warn_if_inexact(const Stored& stored, Report& report) {
  if (report.rows_rebuilt > 0 && !stored.front().is_rebuilt_exactly()) {
    add_caveat(
        report,
        fmt::format("{} had to be rebuilt from parity, and so match what was stored to rounding, not bit for bit",
                    format_count(report.rows_rebuilt, stored.info.axis == 1 ? "column" : "row")));
  } else if (std::ranges::any_of(stored.segments, &Entry::was_rebuilt)) {
    add_caveat(report,
               "some rows were once rebuilt from parity, and so match what was stored to rounding, not bit for bit");
  }
}

// A selection in terms of the rows and columns that the agents hold.
struct HeldSelection {
  HeldSelection(const Stored& stored, const Selection& selection)
      : orientation(stored.front().orientation),
        rows(ranges_within(selection.rows, stored.info.rows, "row")),
        columns(ranges_within(selection.columns, stored.info.columns, "column")) {
    if (orientation.is_by_columns) std::swap(rows, columns);
    width = count_in(columns);
    for (RowRange& range : columns) range = orientation.is_complex ? RowRange{2 * range.first, 2 * range.count} : range;
  }

  Orientation orientation;
  std::vector<RowRange> rows;
  std::vector<RowRange> columns;
  std::size_t width = 0;  // in entries, which may be complex
};

Task<Report> fetch(Session& session, Stored& stored, const HeldSelection& held, const Rounding& rounding,
                   const std::function<void(std::size_t first, RowsRead& rows)>& take) {
  const TakeRows take_rows = [&](std::size_t first, RowsRead& rows) -> Task<void> {
    take(first, rows);
    session.activity = {.phase = "fetching", .fraction = real(first + view_of(rows).rows) / real(count_in(held.rows))};
    co_return;
  };
  session.activity = {.phase = "fetching"};
  Report report = empty_report(session);
  co_await read_rows(session, stored, held.rows, held.columns, take_rows, report, Fidelity::to_rounding);
  warn_if_inexact(stored, report);
  if (std::optional<std::string> warning = rounding.warning()) add_caveat(report, *warning);
  co_return report;
}

// Calls `action` with the rows as a dense matrix, or with some at a time if they are sparse.
void for_each_dense_panel(const RowsRead& rows, const std::function<void(std::size_t first, const Matrix&)>& action) {
  if (const auto* dense = std::get_if<Matrix>(&rows)) {
    action(0, *dense);
    return;
  }
  const MatrixView sparse = view_of(rows);
  for (const RowRange some : split({0, sparse.rows}, panel_rows(sparse.columns))) {
    const Matrix panel = zero_matrix(Precision::float64, some.count, sparse.columns);
    for_each_entry(slice_of(sparse, 0, some), [&](std::size_t row, std::size_t column, double entry) {
      panel.elements<double>()[(row * panel.columns) + column] = entry;
    });
    action(some.first, panel);
  }
}

}  // namespace

Task<Report> get_in_waves(Session& session, Stored& stored, Storage type, Selection selection,
                          std::function<void(const Tile&)> take) {
  require_storage_type(type);
  const HeldSelection held(stored, selection);
  const Orientation orientation = held.orientation;
  Rounding rounding(type, orientation);
  Bytes converted;
  const auto convert = [&](std::size_t first, const Matrix& values) {
    const std::span entries(values.elements<double>(), values.rows * values.columns);
    for (std::size_t row = 0; !holds_all_of(type, stored.front().storage) && row < values.rows; ++row)
      rounding.apply(first + row, entries.subspan(row * values.columns, values.columns));
    if (type == Storage::float64) converted = bytes_of(values);
    if (converted.size() < entries.size() * size_of(type)) converted = Bytes::allocate(entries.size() * size_of(type));
    if (type != Storage::float64) store_as(type, entries, 1, converted.data());
    MatrixView view = row_major(converted.data(), type, values.rows, held.width,
                                type == Storage::float32 ? Precision::float32 : Precision::float64);
    view.is_complex = orientation.is_complex;
    take(orientation.is_by_columns ? Tile{0, first, view.transposed()} : Tile{first, 0, view});
  };
  const std::function take_rows = [&](std::size_t first, RowsRead& rows) {
    for_each_dense_panel(rows, [&](std::size_t done, const Matrix& panel) { convert(first + done, panel); });
  };
  Report report = co_await fetch(session, stored, held, rounding, take_rows);
  co_return report;
}

Task<SparseRows> get_sparse(Session& session, Stored& stored, Storage type, Selection selection) {
  require_storage_type(type);
  const HeldSelection held(stored, selection);
  const bool is_complex = held.orientation.is_complex;
  Rounding rounding(type, held.orientation);
  SparseMatrix matrix{held.width, type, is_complex};
  const std::function take_rows = [&](std::size_t first, RowsRead& rows) {
    if (auto* dense = std::get_if<Matrix>(&rows); dense != nullptr && is_complex) *dense = as_complex(*dense);
    if (auto* sparse = std::get_if<SparseMatrix>(&rows); sparse != nullptr && is_complex && !pair_up(*sparse))
      throw ClusterError(wrong_numbers_advice);
    keep_first_rows(matrix, first);
    append_rows(matrix, view_of(rows), rounding, first);
  };
  SparseRows read{.matrix = {}, .report = {}};
  read.report = co_await fetch(session, stored, held, rounding, take_rows);
  keep_first_rows(matrix, count_in(held.rows));  // which adds the rows of a selection without columns
  read.matrix = {matrix.rows(), type, is_complex};
  if (held.orientation.is_by_columns) {
    append_rows(read.matrix, canonical(matrix.view().transposed()).view, rounding);
  } else {
    read.matrix = std::move(matrix);
  }
  co_return read;
}

Task<Report> get_as(Session& session, Stored& stored, Storage type, void* out, Selection selection) {
  const std::size_t width = shape_of(stored.info, selection).second;
  return get_in_waves(session, stored, type, std::move(selection), [out, width](const Tile& tile) {
    copy_bits(
        tile.values,
        static_cast<std::byte*>(out) + (((tile.first_row * width) + tile.first_column) * entry_bytes(tile.values)),
        width);
  });
}

Task<Product> get(Session& session, Stored& stored, Selection selection) {
  const auto [rows, columns] = shape_of(stored.info, selection);
  Product product{.matrix = allocate_matrix(stored.info.precision, rows, columns, stored.info.is_complex),
                  .report = {}};
  product.report =
      co_await get_as(session, stored, storage_of(stored.info.precision), product.matrix.data.get(), selection);
  co_return product;
}

}  // namespace prorata
