#include "sink/read/rows.hpp"

#include <algorithm>
#include <cmath>

#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/read/pass.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

std::unique_ptr<Pass> new_pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns) {
  return (part.layout().is_sparse() ? sparse_pass : dense_pass)(part, rows, columns);
}

// The holder without whose blocks the whole part passes its check.
Task<std::optional<HolderId>> find_wrong_holder(StoredPart& part, std::span<const RowRange> rows,
                                                std::span<const RowRange> columns) {
  part.session().activity = {.phase = "looking for a faulty agent"};
  for (HolderId holder = 0; holder < part.layout().holders; ++holder) {
    const std::unique_ptr<Pass> pass = new_pass(part, rows, columns);
    FragmentReader reader(part, holder);
    const bool is_read = co_await pass->run(reader, nullptr);
    if (is_read && pass->has_passed()) co_return holder;
  }
  co_return std::nullopt;
}

Task<void> read_checked(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns,
                        const TakeRows* take, Report& report, Fidelity fidelity) {
  const std::size_t bytes = saturating_product({count_in(rows), count_in(columns), size_of(part.entry().storage)});
  co_await find_slow_links(part.session(), std::min(bytes, part.part().bytes));
  const double fraction =
      real(count_in(rows)) * real(count_in(columns)) / real(part.layout().rows) / real(part.metadata().columns);
  bool is_first = true;
  for (std::size_t searches = 0;;) {
    const std::unique_ptr<Pass> pass = new_pass(part, rows, columns);
    const std::optional<HolderId> avoided = part.known().distrusted;
    FragmentReader reader(part, avoided);
    const bool bypasses = std::exchange(is_first, false) && reader.bypass_slow_links(fraction, fidelity);
    const bool is_read = co_await pass->run(reader, take);
    if (is_read && pass->has_passed()) {
      pass->keep_checksums();
      reader.add_to(pass->report);
      if (avoided) note_faulty(pass->report, part.part().holders[*avoided]);
      note_overflow(pass->report, pass->overflowed, part.metadata().precision);
      part.note_shares(pass->report);
      report = sum_of(report, pass->report);
      co_return;
    }
    if (bypasses) continue;  // the fault may be in a parity block that a plain read does not touch
    const std::string losses = reader.losses();
    // The holder that was wrong earlier may be right by now, while another is lost or wrong.
    part.known().distrusted.reset();
    if (avoided) continue;
    if (is_read) part.known().distrusted = co_await find_wrong_holder(part, rows, columns);
    if (part.known().distrusted && ++searches <= part.layout().holders) continue;
    const bool has_moved = co_await part.follow();
    if (has_moved) continue;
    if (is_read) throw ClusterError(wrong_numbers_advice);
    part.fail(losses);
  }
}

}  // namespace

Task<void> read_rows(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns,
                     const TakeRows& take, Report& report, Fidelity fidelity) {
  return read_checked(part, rows, columns, &take, report, fidelity);
}

Task<void> read_rows(Session& session, Stored& stored, std::span<const RowRange> rows,
                     std::span<const RowRange> columns, const TakeRows& take, Report& report, Fidelity fidelity) {
  if (rows.empty() || columns.empty()) co_return;
  std::size_t done = 0;
  const TakeRows take_next = [&](std::size_t first, RowsRead& values) { return take(done + first, values); };
  const SegmentAction read = [&](StoredPart& part, RowRange some) -> Task<void> {
    const std::size_t offset = part.entry().first_row;
    std::vector<RowRange> wanted;
    for (const RowRange range : rows) {
      const RowRange common = overlap(range, {offset + some.first, some.count});
      if (common.count > 0) wanted.push_back({common.first - offset, common.count});
    }
    co_await read_rows(part, wanted, columns, take_next, report, fidelity);
    done += count_in(wanted);
  };
  // Segments that have none of the rows are skipped, since even their manifests are not needed.
  for (std::size_t next = 0, row = 0; next < rows.size();) {
    row = std::max(row, rows[next].first);
    const Entry* segment = stored.segment_at(row);
    const std::size_t end = std::min(rows.back().end(), segment != nullptr ? segment->range().end() : row + 1);
    const RowRange some{row, end - row};
    co_await for_each_segment(session, stored, some, read);
    for (row = end; next < rows.size() && rows[next].end() <= row;) ++next;
  }
}

Task<void> load_checksums(StoredPart& part) {
  if (!part.metadata().checksums.empty()) co_return;
  const RowRange rows{0, part.rows()};
  const RowRange columns{0, part.metadata().columns};
  Report report;
  co_await read_checked(part, std::span(&rows, 1), std::span(&columns, 1), nullptr, report, Fidelity::exact);
}

Task<void> add_special_terms_of_sparse(StoredPart& part, std::optional<std::size_t> transposed_from,
                                       std::vector<SpecialEntry> special_in_x, const Matrix& product) {
  if (special_in_x.empty()) co_return;
  const SparseSpecialTerms terms(product, std::move(special_in_x));
  const std::vector<std::size_t> inner = terms.rows_of_x();
  std::vector<RowRange> rows{{0, part.rows()}};
  std::vector<RowRange> columns{{0, part.metadata().columns}};
  (transposed_from ? rows : columns) = as_ranges(inner);
  for (RowRange& range : rows) range.first += transposed_from.value_or(0);
  const Matrix finite = copy_of(product.view());
  const TakeRows take = [&](std::size_t first, RowsRead& values) -> Task<void> {
    if (first == 0) place(product, 0, 0, finite.view());  // in case the rows come again
    for_each_entry(view_of(values), [&](std::size_t row, std::size_t column, double entry) {
      transposed_from ? terms.add(column, inner[first + row], entry) : terms.add(first + row, inner[column], entry);
    });
    co_return;
  };
  Report report;
  co_await read_rows(part, rows, columns, take, report);
}

Task<Matrix> read_signs(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns) {
  const Matrix signs = allocate_matrix(Precision::float64, count_in(rows), count_in(columns));
  const TakeRows take = [&](std::size_t first, RowsRead& values) -> Task<void> {
    place(signs, first, 0, view_of(values));
    co_return;
  };
  Report report;
  co_await read_rows(part, rows, columns, take, report);
  const MatrixMetadata& metadata = part.metadata();
  if (is_integer(metadata.packing.storage)) co_return signs;
  const double noise =
      ((report.rows_rebuilt > 0 ? rebuilt_noise_max : 0) + metadata.noise) * epsilon_of(metadata.precision);
  for (auto* entries = signs.elements<double>(); const RowRange range : rows) {
    for (std::size_t row = range.first; row < range.end(); ++row, entries += signs.columns) {
      const double limit = std::ldexp(noise, metadata.exponents[row]);
      std::replace_if(entries, entries + signs.columns, [&](double value) { return std::abs(value) <= limit; }, 0.0);
    }
  }
  co_return signs;
}

}  // namespace prorata
