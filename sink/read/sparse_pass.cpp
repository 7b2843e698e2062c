#include <cmath>

#include "compute/blocks/sparse.hpp"
#include "compute/coding/non_finite.hpp"
#include "sink/read/pass.hpp"

namespace prorata {
namespace {

class SparsePass final : public Pass {
 public:
  SparsePass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns)
      : Pass(part, rows, columns),
        layout_(part.layout()),
        metadata_(part.metadata()),
        asked_columns_(columns.begin(), columns.end()),
        sum_(is_whole() ? metadata_.columns : 0) {
    if (columns.size() > Read::ranges_max)
      asked_columns_ = {{columns.front().first, columns.back().end() - columns.front().first}};
  }

  Task<bool> run(FragmentReader& reader, const TakeRows* take) override {
    std::vector<Fragment> arrived;
    const FragmentReader::Take keep = [&](std::size_t index, const Fragment& fragment) { arrived[index] = fragment; };
    for (std::size_t done = 0; const std::vector<RowRange>& subrows : batches()) {
      std::vector<Fragment> fragments = cut(subrows);
      arrived.assign(fragments.size(), {});
      const bool is_read = co_await reader.read(std::move(fragments), keep);
      if (!is_read) co_return false;
      SparseMatrix rows{.columns = count_in(columns_)};
      for (const Fragment& fragment : arrived) decode(fragment, take != nullptr ? &rows : nullptr);
      const std::size_t first = std::exchange(done, done + rows.rows());
      RowsRead read = std::move(rows);
      if (take != nullptr) co_await (*take)(first, read);
    }
    found_ = sum_.take_sums();
    co_return true;
  }

  [[nodiscard]] bool has_passed() const override {
    return !is_whole() || Check::of_sums(Expectation::of_rows(metadata_), found_, layout_.rows).over_possible <= 1;
  }

  void keep_checksums() override {
    if (is_whole() && metadata_.checksums.empty()) part_.known().manifest.metadata.checksums = std::move(found_);
  }

 private:
  // The subrows to read, in groups that each have whole rows and lie in a few blocks.
  [[nodiscard]] std::vector<std::vector<RowRange>> batches() const {
    const Subrows& subrows = metadata_.subrows;
    const std::size_t blocks = divide_up(part_.session().settings().chunk_bytes / 4, layout_.sparse_bytes);
    std::vector<std::vector<RowRange>> groups;
    for (std::size_t end = 0; RowRange left : rows_) {
      while (left.count > 0) {
        if (left.first >= end) {
          const std::size_t last =
              std::min(layout_.index_at(subrows.first_of(left.first)) + blocks, layout_.data_count()) - 1;
          end = subrows.row_of(layout_.rows_of(layout_.data_block(last)).end() - 1) + 1;
          groups.emplace_back();
        }
        const RowRange some = overlap(left, {0, end});
        groups.back().push_back(subrows.of(some));
        left = {some.end(), left.count - some.count};
      }
    }
    return groups;
  }

  [[nodiscard]] std::vector<Fragment> cut(std::span<const RowRange> subrows) const {
    std::vector<Fragment> fragments;
    for (const auto& [index, ranges] : rows_by_block(layout_, subrows)) {
      for (std::vector<RowRange>& some : in_groups(ranges, SIZE_MAX, Read::ranges_max))
        fragments.push_back({index, std::move(some), asked_columns_});
    }
    return fragments;
  }

  // Checks the fragment's subrows, and adds them to `rows` unless that is null.
  void decode(const Fragment& fragment, SparseMatrix* rows) {
    const BlockFormat format = formats_of(layout_, metadata_).data.with_rows(count_in(fragment.rows));
    const SparseBlock block(format, fragment.received.at(fragment.terms.front().block).span());
    const std::size_t first = layout_.rows_of(layout_.data_block(fragment.block_index)).first;
    const Scale unshift(static_cast<Exponent>(format.shift));
    if (fragment.is_rebuilt(layout_)) report.rows_rebuilt += format.rows;
    std::vector<double> values;
    std::vector<Checksums> buffer;
    for (std::size_t done = 0; const RowRange some : fragment.rows) {
      const std::span weights = part_.known().weights.of({first + some.first, some.count}, buffer);
      for (std::size_t i = 0; i < some.count; ++i) {
        const Range entries = block.entries_in({done++, 1});
        const std::span columns = block.columns.subspan(entries.first, entries.count);
        values.resize(entries.count);
        loader_of(format.storage)(block.values, static_cast<std::ptrdiff_t>(entries.first), 1, entries.count,
                                  values.data());
        for (double& value : values) value = unshift(value);
        if (is_checked_) sum_.add(weights[i], columns, values);
        if (rows != nullptr) append(first + some.first + i, columns, values, *rows);
      }
    }
  }

  // Turns a subrow's scaled entries into those that were stored, and keeps the wanted ones.
  void append(std::size_t subrow, std::span<const std::uint32_t> columns, std::span<double> values,
              SparseMatrix& rows) const {
    const Exponent exponent = metadata_.exponents[subrow];
    const Scale unscale(exponent == all_zero ? exponent : static_cast<Exponent>(-exponent));
    for (double& value : values) value = unscale(value);
    for (const SpecialEntry& special : special_entries_in(metadata_.special_entries, {subrow, 1})) {
      const auto at = static_cast<std::size_t>(std::ranges::lower_bound(columns, special.column) - columns.begin());
      if (at < columns.size() && columns[at] == special.column) values[at] = special.value;
    }
    std::size_t kept = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::optional<std::size_t> place = column_places_.of(columns[i]);
      if (!place) continue;
      rows.indices.push_back(static_cast<std::uint32_t>(*place));
      values[kept++] = values[i];
    }
    const std::span bytes = std::as_bytes(values.first(kept));
    rows.values.insert(rows.values.end(), bytes.begin(), bytes.end());
    if (std::ranges::binary_search(metadata_.subrows.continued, subrow)) rows.starts.pop_back();
    rows.starts.push_back(rows.indices.size());
  }

  const Layout& layout_;
  const MatrixMetadata& metadata_;
  std::vector<RowRange> asked_columns_;  // those that are wanted, or all from the first to the last if they are many
  bool is_checked_ = is_whole();
  SparseWeightedSum sum_;
  std::vector<Checksums> found_;
};

}  // namespace

std::unique_ptr<Pass> sparse_pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns) {
  return std::make_unique<SparsePass>(part, rows, columns);
}

}  // namespace prorata
