#include <cmath>

#include "compute/coding/non_finite.hpp"
#include "sink/read/pass.hpp"

namespace prorata {
namespace {

class DensePass final : public Pass {
 public:
  DensePass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns)
      : Pass(part, rows, columns), formats_(formats_of(part.layout(), part.metadata())), width_(count_in(columns)) {
    if (is_whole()) check_.emplace(Expectation::of_rows(part.metadata()));
  }

  Task<bool> run(FragmentReader& reader, const TakeRows* take) override {
    const std::size_t batch_rows = part_.session().settings().chunk_bytes / 4 / sizeof(double) / width_;
    Matrix values;
    const FragmentReader::Take take_fragment = [&](std::size_t index, const Fragment& fragment) {
      decode(fragment, targets_[index], values);
    };
    for (std::size_t done = 0;
         const std::vector<RowRange>& rows : in_groups(rows_, std::max<std::size_t>(batch_rows, 1))) {
      if (values.rows != count_in(rows)) values = allocate_matrix(Precision::float64, count_in(rows), width_);
      std::vector<Fragment> fragments = cut(rows);
      const bool is_read = co_await reader.read(std::move(fragments), take_fragment);
      if (!is_read) co_return false;
      for (const Run& run : runs_) note(run, rows.front().first, values);
      if (take != nullptr) {
        restore(rows, values);
        RowsRead read = values;
        co_await (*take)(done, read);
      }
      done += values.rows;
    }
    co_return true;
  }

  [[nodiscard]] bool has_passed() const override {
    return !check_ || check_->excess(Expectation::of_rows(part_.metadata())).over_possible <= 1;
  }

  void keep_checksums() override {
    MatrixMetadata& known = part_.known().manifest.metadata;
    if (!check_ || !known.checksums.empty()) return;
    known.checksums = check_->sums();
    if (report.rows_rebuilt > 0 && !is_integer(known.packing.storage))
      known.noise = std::hypot(known.noise, rebuilt_noise_max);
  }

 private:
  // Consecutive rows of a batch that come from one block.
  struct Run {
    RowRange rows;
    double amplification = 1;  // as in a DecodingRow
    bool is_rebuilt = false;
  };

  // Where in a batch a fragment belongs.
  struct Target {
    std::size_t run = 0;
    std::size_t first_column = 0;
  };

  std::vector<Fragment> cut(std::span<const RowRange> rows) {
    const std::size_t entries_max = part_.session().settings().piece_bytes / size_of(formats_.parity.storage);
    const std::vector<std::vector<RowRange>> panels = in_groups(columns_, entries_max, Read::ranges_max);
    std::vector<Fragment> fragments;
    runs_.clear();
    targets_.clear();
    for (std::size_t row = 0; const auto& [index, ranges] : rows_by_block(part_.layout(), rows)) {
      for (const std::vector<RowRange>& some :
           in_groups(ranges, std::max<std::size_t>(entries_max / width_, 1), Read::ranges_max)) {
        for (std::size_t column = 0; const std::vector<RowRange>& panel : panels) {
          fragments.push_back({index, some, panel});
          targets_.push_back({runs_.size(), std::exchange(column, column + count_in(panel))});
        }
        row = runs_.emplace_back(Run{.rows = {row, count_in(some)}}).rows.end();
      }
    }
    return fragments;
  }

  // Writes the fragment's scaled entries to `values`.
  void decode(const Fragment& fragment, Target target, const Matrix& values) {
    Run& run = runs_[target.run];
    const Layout& layout = part_.layout();
    const std::size_t columns = count_in(fragment.columns);
    for (std::size_t row = 0; row < run.rows.count; ++row) {
      double* const sums = values.elements<double>() + ((run.rows.first + row) * width_) + target.first_column;
      // Adding to minus zero changes no number, not even minus zero.
      std::fill_n(sums, columns, -0.0);
      for (const Term& term : fragment.terms) {
        const BlockFormat& format = formats_.of(term.block);
        const std::size_t row_bytes = columns * size_of(format.storage);
        format.kind().combiner()->add(
            format, term.weight, fragment.received.at(term.block).span().subspan(row * row_bytes, row_bytes), sums);
      }
    }
    double amplification = 0;
    for (const Term& term : fragment.terms)
      amplification += std::abs(term.weight) * layout.code.size_of(layout.slot_of(term.block));
    run.amplification = std::max(run.amplification, amplification);
    run.is_rebuilt = run.is_rebuilt || fragment.is_rebuilt(layout);
  }

  void note(const Run& run, std::size_t first_row, const Matrix& values) {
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

  BlockFormats formats_;
  std::size_t width_;
  std::optional<Check> check_;
  std::vector<Run> runs_;        // of the present batch
  std::vector<Target> targets_;  // by fragment
};

}  // namespace

std::unique_ptr<Pass> dense_pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns) {
  return std::make_unique<DensePass>(part, rows, columns);
}

}  // namespace prorata
