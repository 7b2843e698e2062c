#include "sink/read/get.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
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
  if (report.rows_rebuilt > 0 && !is_integer(stored.front().storage)) {
    report.warnings.push_back(
        fmt::format("{} had to be rebuilt from parity, and so match what was stored to rounding, not bit for bit",
                    format_count(report.rows_rebuilt, stored.info.axis == 1 ? "column" : "row")));
  } else if (std::ranges::any_of(stored.segments, &Entry::was_rebuilt)) {
    report.warnings.emplace_back(
        "some rows were once rebuilt from parity, and so match what was stored to rounding, not bit for bit");
  }
}

}  // namespace

Task<Report> get_in_waves(Session& session, Stored& stored, Storage type, Selection selection,
                          std::function<void(const Tile&)> take) {
  require_storage_type(type);
  const Orientation orientation = stored.front().orientation;
  std::vector<RowRange> rows = ranges_within(selection.rows, stored.info.rows, "row");
  std::vector<RowRange> columns = ranges_within(selection.columns, stored.info.columns, "column");
  if (orientation.is_by_columns) std::swap(rows, columns);
  const std::size_t width = count_in(columns);
  for (RowRange& range : columns) range = orientation.is_complex ? RowRange{2 * range.first, 2 * range.count} : range;

  Rounding rounding(type, orientation);
  Bytes converted;
  const TakeRows convert = [&](std::size_t first, const Matrix& values) -> Task<void> {
    const std::span entries(values.elements<double>(), values.rows * values.columns);
    for (std::size_t row = 0; !holds_all_of(type, stored.front().storage) && row < values.rows; ++row)
      rounding.apply(first + row, entries.subspan(row * values.columns, values.columns));
    if (type == Storage::float64) converted = bytes_of(values);
    if (converted.size() < entries.size() * size_of(type)) converted = Bytes::allocate(entries.size() * size_of(type));
    if (type != Storage::float64) store_as(type, entries, 1, converted.data());
    MatrixView view = row_major(converted.data(), type, values.rows, width,
                                type == Storage::float32 ? Precision::float32 : Precision::float64);
    view.is_complex = orientation.is_complex;
    take(orientation.is_by_columns ? Tile{0, first, view.transposed()} : Tile{first, 0, view});
    session.activity = {.phase = "fetching", .fraction = real(first + values.rows) / real(count_in(rows))};
    co_return;
  };
  session.activity = {.phase = "fetching"};
  Report report = empty_report(session);
  co_await read_rows(session, stored, rows, columns, convert, report);
  warn_if_inexact(stored, report);
  if (std::optional<std::string> warning = rounding.warning()) report.warnings.push_back(std::move(*warning));
  co_return report;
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
