// The members of Encoder that read a sparse source. A row's entries are scanned and scaled as a dense row is.
#include <algorithm>
#include <cmath>

#include "compute/blocks/sparse.hpp"
#include "compute/coding/encoder.hpp"

namespace prorata {

void Encoder::cut_long_rows() {
  subrow_length_ = Subrows::length_for(source_.matrix);
  cut_source();
  if (extent_ == Extent::whole) weights_ = ChecksumWeights(metadata_.checksum_seed, rows());
}

void Encoder::cut_source() {
  HeldView cut = metadata_.subrows.cut(source_.matrix, subrow_length_, first_row_);
  source_ = {.matrix = cut.view};
  subrow_starts_ = std::move(cut.owner);
}

std::optional<SparseRowSizes> Encoder::sparse_sizes() const {
  if (!source_.matrix.sparse) return std::nullopt;
  const std::span starts = starts_of(source_.matrix);
  return SparseRowSizes{starts, metadata_.packing.storage,
                        extent_ == Extent::whole ? longest_in(starts) : subrow_length_};
}

void Encoder::for_each_sparse_row(
    RowRange rows,
    const std::function<void(std::size_t, std::span<const std::uint32_t>, std::span<double>)>& action) const {
  std::vector<double> values;
  for (std::size_t row = rows.first; row < rows.end(); ++row) {
    const Range entries = entries_in(source_.matrix, {source_.source_row(row - first_row_), 1});
    load_entries(source_.matrix, entries, values);
    action(row, indices_of(source_.matrix, entries), values);
  }
}

void Encoder::scan_more_sparse() {
  constexpr std::size_t rows_at_once = 1024;
  constexpr std::size_t work_max = std::size_t{1} << 20;
  std::vector<SpecialEntry>& special_entries = metadata_.special_entries;
  std::vector<Checksums> buffer;
  for (std::size_t work = 0; work < work_max && metadata_.exponents.size() < rows();) {
    const RowRange some = overlap({metadata_.exponents.size(), rows_at_once}, {0, rows()});
    const std::span weights = weights_.of(some, buffer);
    for_each_sparse_row(some, [&](std::size_t row, std::span<const std::uint32_t> columns, std::span<double> values) {
      const std::size_t known = special_entries.size();
      if (!is_exact_) rounding_.apply(row, values);
      if (moments_) {
        const std::size_t whole_row = metadata_.subrows.row_of(row);
        for (std::size_t entry = 0; entry < values.size(); ++entry)
          moments_->add_entry(whole_row, columns[entry], values[entry]);
      }
      scan_row(row, values);
      for (SpecialEntry& special : std::span(special_entries).subspan(known)) special.column = columns[special.column];
      sparse_sum_.add(weights[row - some.first], columns, values);
      work += 1 + values.size();
    });
  }
}

void Encoder::encode_sparse(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) const {
  const RowRange own = layout.rows_of(block);
  const BlockFormat format = formats_of(layout, metadata_).data.with_rows(own.count);
  const Bytes scratch = Bytes::allocate(out.size() < format.bytes() ? format.bytes() : 0);
  const std::span whole = scratch.empty() ? out : scratch.span();
  std::ranges::fill(whole, std::byte{0});
  const SparseBlock to(format, whole);
  const double factor = std::ldexp(1.0, format.shift);
  std::size_t filled = 0;
  for_each_sparse_row(own, [&](std::size_t row, std::span<const std::uint32_t> columns, std::span<double> values) {
    scale(row, values.size(), values);
    store_as(format.storage, values, factor, to.values + (filled * size_of(format.storage)));
    std::ranges::copy(columns, to.columns.subspan(filled).begin());
    filled += columns.size();
    to.ends[row - own.first] = static_cast<std::uint32_t>(filled);
  });
  if (!scratch.empty()) std::ranges::copy(whole.subspan(offset, out.size()), out.begin());
}

std::vector<Checksums> Encoder::sparse_checksums_of(std::span<const RowRange> ranges) const {
  SparseWeightedSum sum(metadata_.columns);
  std::vector<Checksums> buffer;
  for (const RowRange range : ranges) {
    const std::span weights = weights_.of(range, buffer);
    for_each_sparse_row(range, [&](std::size_t row, std::span<const std::uint32_t> columns, std::span<double> values) {
      scale(row, values.size(), values);
      sum.add(weights[row - range.first], columns, values);
    });
  }
  return sum.take_sums();
}

}  // namespace prorata
