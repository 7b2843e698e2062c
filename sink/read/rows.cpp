#include "sink/read/rows.hpp"

#include <algorithm>
#include <cmath>

#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/read/entry_reader.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

constexpr double rebuilt_noise_max = 128;  // in eps, of a scaled row

// The place of `index` among the indices of ascending ranges, given how many come before each.
class Places {
 public:
  explicit Places(std::span<const RowRange> ranges) : ranges_(ranges) {
    for (std::size_t before = 0; const RowRange range : ranges)
      before_.push_back(std::exchange(before, before + range.count));
  }

  [[nodiscard]] std::optional<std::size_t> of(std::size_t index) const {
    const auto at =
        static_cast<std::size_t>(std::ranges::upper_bound(ranges_, index, {}, &RowRange::end) - ranges_.begin());
    if (at == ranges_.size() || index < ranges_[at].first) return std::nullopt;
    return before_[at] + (index - ranges_[at].first);
  }

 private:
  std::span<const RowRange> ranges_;
  std::vector<std::size_t> before_;
};

// One reading of some entries of a part, from start to end.
class Pass {
 public:
  Pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns)
      : report(empty_report(part.session())), part_(part), rows_(rows), columns_(columns), column_places_(columns) {
    if (count_in(rows) == part.layout().rows && count_in(columns) == part.metadata().columns)
      check_.emplace(Expectation::of_rows(part.metadata()));
  }

  // Returns false if too many blocks are lost. Without `take`, it only checks.
  Task<bool> run(std::optional<HolderId> avoided, const TakeRows* take) {
    const std::size_t width = count_in(columns_);
    const std::size_t batch_rows = part_.session().settings().chunk_bytes / 4 / sizeof(double) / width;
    EntryReader reader(part_, avoided);
    Matrix values;
    for (std::size_t done = 0;
         const std::vector<RowRange>& rows : in_groups(rows_, std::max<std::size_t>(batch_rows, 1))) {
      if (values.rows != count_in(rows)) values = allocate_matrix(Precision::float64, count_in(rows), width);
      const std::span entries(values.elements<double>(), values.rows * width);
      const std::optional<std::vector<EntryReader::Run>> runs = co_await reader.read(rows, columns_, entries);
      if (!runs) {
        losses = reader.losses();
        co_return false;
      }
      for (const EntryReader::Run& run : *runs) note(run, rows.front().first, values);
      if (take != nullptr) {
        restore(rows, values);
        co_await (*take)(done, values);
      }
      done += values.rows;
    }
    reader.add_to(report);
    co_return true;
  }

  [[nodiscard]] bool has_passed() const {
    return !check_ || check_->excess(Expectation::of_rows(part_.metadata())).over_possible <= 1;
  }

  void keep_checksums() const {
    MatrixMetadata& known = part_.known().manifest.metadata;
    if (!check_ || !known.checksums.empty()) return;
    known.checksums = check_->sums();
    if (report.rows_rebuilt > 0 && !is_integer(known.packing.storage))
      known.noise = std::hypot(known.noise, rebuilt_noise_max);
  }

  Report report;
  std::string losses;
  std::size_t overflowed = 0;

 private:
  void note(const EntryReader::Run& run, std::size_t first_row, const Matrix& values) {
    if (run.is_rebuilt) report.rows_rebuilt += run.rows.count;
    if (!check_) return;
    std::vector<Checksums> buffer;
    check_->add(part_.known().weights.of({first_row + run.rows.first, run.rows.count}, buffer),
                rows_of(values, run.rows).data.get(), run.amplification);
  }

  // Turns scaled entries into those that were stored.
  void restore(std::span<const RowRange> rows, const Matrix& values) {
    const MatrixMetadata& metadata = part_.metadata();
    const Storage storage = metadata.packing.storage;
    const std::vector<Exponent> unscaled(values.columns);
    for (std::size_t done = 0; const RowRange range : rows) {
      const Matrix some = rows_of(values, {std::exchange(done, done + range.count), range.count});
      const std::span entries(some.elements<double>(), some.rows * some.columns);
      unscale(some, std::span(metadata.exponents).subspan(range.first, range.count), unscaled);
      // Rebuilt rows need the rounding, and so do the rows of a stored product, which may be beyond the type's range.
      if (storage != Storage::float64 && (!is_integer(storage) || report.rows_rebuilt > 0)) round_to(storage, entries);
      if (!is_integer(storage))
        overflowed +=
            static_cast<std::size_t>(std::ranges::count_if(entries, [](double entry) { return std::isinf(entry); }));
      for (const SpecialEntry& special : special_entries_in(metadata.special_entries, range)) {
        if (const std::optional<std::size_t> column = column_places_.of(special.column))
          entries[((special.row - range.first) * some.columns) + *column] = special.value;
      }
    }
  }

  StoredPart& part_;
  std::span<const RowRange> rows_;
  std::span<const RowRange> columns_;
  Places column_places_;
  std::optional<Check> check_;
};

// The holder without whose blocks the whole part passes its check.
Task<std::optional<HolderId>> find_wrong_holder(StoredPart& part, std::span<const RowRange> rows,
                                                std::span<const RowRange> columns) {
  part.session().activity = {.phase = "looking for a faulty agent"};
  for (HolderId holder = 0; holder < part.layout().holders; ++holder) {
    Pass pass(part, rows, columns);
    const bool is_read = co_await pass.run(holder, nullptr);
    if (is_read && pass.has_passed()) co_return holder;
  }
  co_return std::nullopt;
}

Task<void> read_checked(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns,
                        const TakeRows* take, Report& report) {
  for (std::size_t searches = 0;;) {
    Pass pass(part, rows, columns);
    const std::optional<HolderId> avoided = part.known().distrusted;
    const bool is_read = co_await pass.run(avoided, take);
    if (is_read && pass.has_passed()) {
      pass.keep_checksums();
      if (avoided) note_faulty(pass.report, part.part().holders[*avoided]);
      note_overflow(pass.report, pass.overflowed, part.metadata().precision);
      part.note_shares(pass.report);
      report = sum_of(report, pass.report);
      co_return;
    }
    // The holder that was wrong earlier may be right by now, while another is lost or wrong.
    part.known().distrusted.reset();
    if (avoided) continue;
    if (is_read) part.known().distrusted = co_await find_wrong_holder(part, rows, columns);
    if (part.known().distrusted && ++searches <= part.layout().holders) continue;
    const bool has_moved = co_await part.follow();
    if (has_moved) continue;
    if (is_read) throw ClusterError(wrong_numbers_advice);
    part.fail(pass.losses);
  }
}

}  // namespace

Task<void> read_rows(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns,
                     const TakeRows& take, Report& report) {
  return read_checked(part, rows, columns, &take, report);
}

Task<void> read_rows(Session& session, Stored& stored, std::span<const RowRange> rows,
                     std::span<const RowRange> columns, const TakeRows& take, Report& report) {
  if (rows.empty() || columns.empty()) co_return;
  std::size_t done = 0;
  const TakeRows take_next = [&](std::size_t first, const Matrix& values) { return take(done + first, values); };
  const SegmentAction read = [&](StoredPart& part, RowRange some) -> Task<void> {
    const std::size_t offset = part.entry().first_row;
    std::vector<RowRange> wanted;
    for (const RowRange range : rows) {
      const RowRange common = overlap(range, {offset + some.first, some.count});
      if (common.count > 0) wanted.push_back({common.first - offset, common.count});
    }
    co_await read_rows(part, wanted, columns, take_next, report);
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
  const RowRange rows{0, part.layout().rows};
  const RowRange columns{0, part.metadata().columns};
  Report report;
  co_await read_checked(part, std::span(&rows, 1), std::span(&columns, 1), nullptr, report);
}

Task<Matrix> read_signs(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns) {
  const Matrix signs = allocate_matrix(Precision::float64, count_in(rows), count_in(columns));
  const TakeRows take = [&](std::size_t first, const Matrix& values) -> Task<void> {
    place(signs, first, 0, values.view());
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
