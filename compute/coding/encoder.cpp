#include "compute/coding/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/invariant.hpp"

namespace prorata {
namespace {

constexpr std::size_t scan_slice_elements = std::size_t{1} << 22;

// Whether some non-zero value is so small that scaling would make it subnormal. Written to vectorise.
bool has_tiny(std::span<const double> values, double limit) {
  double found = 0;
  for (const double value : values) found = std::abs(value) < limit && value != 0 ? 1 : found;
  return found != 0;
}

}  // namespace

Encoder::Encoder(RowSelection source, Precision precision, std::uint64_t checksum_seed)
    : source_(source), weights_(checksum_weights(checksum_seed, source.rows())), sum_(source.matrix.columns) {
  metadata_.precision = precision;
  metadata_.checksum_seed = checksum_seed;
}

bool Encoder::scan_more() {
  const std::size_t columns = source_.matrix.columns;
  const std::size_t done = metadata_.exponents.size();
  const std::size_t slice = divide_up(scan_slice_elements, panel_rows(columns) * columns) * panel_rows(columns);
  for_each_panel(source_, {done, std::min(slice, source_.rows() - done)}, [&](RowRange rows, std::span<double> panel) {
    for (std::size_t row = 0; row < rows.count; ++row)
      scan_row(rows.first + row, panel.subspan(row * columns, columns));
    sum_.add(weights().subspan(rows.first, rows.count), panel.data(), Precision::float64);
  });
  if (metadata_.exponents.size() < source_.rows()) return true;
  metadata_.checksums = sum_.sums();
  return false;
}

// Records the row's exponent and special entries, and scales `values` in place.
void Encoder::scan_row(std::size_t row, std::span<double> values) {
  std::vector<SpecialEntry>& special_entries = metadata_.special_entries;
  const std::size_t known = special_entries.size();
  const Exponent exponent = metadata_.exponents.emplace_back(measure_line(values, special_entries));
  if (special_entries.size() > known) drop_non_finite(values);
  const Scale by(exponent);

  // Scaling may round a tiny entry. No product would notice, but `get` must be exact, so it becomes a special entry.
  with_element_type(metadata_.precision, [&]<typename T> {
    if (exponent <= 0 || !has_tiny(values, std::ldexp(double{std::numeric_limits<T>::min()}, exponent))) return;
    for (std::size_t column = 0; column < values.size(); ++column) {
      const auto held = static_cast<T>(by(values[column]));
      if (std::ldexp(double{held}, exponent) != values[column])
        special_entries.push_back({.column = column, .value = values[column]});
    }
  });
  const auto added = std::span(special_entries).subspan(known);
  for (SpecialEntry& special : added) special.row = row;
  std::ranges::sort(added, {}, &SpecialEntry::column);

  for (double& value : values) value = by(value);
}

void Encoder::scale(std::size_t first_row, std::size_t columns, std::span<double> values) const {
  if (!metadata_.special_entries.empty()) drop_non_finite(values);
  for (std::size_t row = 0; row * columns < values.size(); ++row) {
    const Scale by(metadata_.exponents[first_row + row]);
    for (double& value : values.subspan(row * columns, columns)) value = by(value);
  }
}

// Loads `part` of a data block into panel_, scaled and without padding. `part` counts rows from the block's first.
void Encoder::load_scaled(const Layout& layout, BlockId data, Rectangle part) {
  const RowRange rows = layout.rows_of(data);
  part.rows = {rows.first + part.rows.first, std::min(part.rows.count, minus_or_zero(rows.count, part.rows.first))};
  panel_.resize(part.rows.count * part.columns);
  gather(source_, part, panel_.data());
  scale(part.rows.first, part.columns, panel_);
}

void Encoder::encode(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) {
  invariant(metadata_.exponents.size() == layout.rows);
  const std::size_t columns = source_.matrix.columns;
  const Combiner& combiner = dense_combiner(metadata_.precision);
  const std::size_t end = (offset + out.size()) / combiner.entry_bytes();
  for (std::size_t next = offset / combiner.entry_bytes(); next < end;) {
    Rectangle part{.rows = {next / columns, 1}, .first_column = next % columns};
    part.columns = std::min(columns - part.first_column, end - next);
    if (part.columns == columns) part.rows.count = std::min(panel_rows(columns), (end - next) / columns);
    const std::size_t entries = part.rows.count * part.columns;
    const std::span to = out.subspan((next * combiner.entry_bytes()) - offset, entries * combiner.entry_bytes());
    next += entries;
    if (!layout.is_parity(block)) {
      load_scaled(layout, block, part);
      panel_.resize(entries, 0);
      combiner.store(panel_.data(), to);
      continue;
    }
    for (SlotId slot = 0; slot < layout.code.k; ++slot) {
      load_scaled(layout, layout.block_at(layout.stripe_of(block), slot), part);
      parity_.add(layout.code.coefficient(layout.slot_of(block), slot), dense_combiner(Precision::float64),
                  std::as_bytes(std::span(panel_)));
    }
    parity_.write_to(combiner, to);
  }
}

std::vector<Checksums> Encoder::checksums_of(std::span<const RowRange> ranges) const {
  WeightedSum sum(source_.matrix.columns);
  for (const RowRange& range : ranges) {
    for_each_panel(source_, range, [&](RowRange rows, std::span<double> panel) {
      scale(rows.first, source_.matrix.columns, panel);
      sum.add(weights().subspan(rows.first, rows.count), panel.data(), Precision::float64);
    });
  }
  return sum.sums();
}

}  // namespace prorata
