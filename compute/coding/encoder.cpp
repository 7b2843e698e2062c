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
  for (std::size_t seen = 0; metadata_.exponents.size() < source_.rows(); seen += panel_.size()) {
    if (seen >= scan_slice_elements) return true;
    const std::size_t first = metadata_.exponents.size();
    const std::size_t count = std::min(panel_rows(columns), source_.rows() - first);
    panel_.resize(count * columns);
    gather(source_, {.rows = {first, count}, .columns = columns}, panel_.data());
    for (std::size_t row = 0; row < count; ++row)
      scan_row(first + row, std::span(panel_).subspan(row * columns, columns));
    sum_.add(weights().subspan(first, count), panel_.data(), Precision::float64);
  }
  metadata_.checksums = sum_.sums();
  return false;
}

// Leaves `values` scaled.
void Encoder::scan_row(std::size_t row, std::span<double> values) {
  std::vector<SpecialEntry>& special_entries = metadata_.special_entries;
  const std::size_t known = special_entries.size();
  const Exponent exponent = metadata_.exponents.emplace_back(measure_line(values, special_entries));
  if (special_entries.size() > known) drop_non_finite(values);
  const Scale scale(exponent);

  // An entry that scaling rounds is nothing beside its row's norm, but `get` owes the user its bits.
  with_element_type(metadata_.precision, [&]<typename T> {
    if (exponent <= 0 || !has_tiny(values, std::ldexp(double{std::numeric_limits<T>::min()}, exponent))) return;
    for (std::size_t column = 0; column < values.size(); ++column) {
      const auto held = static_cast<T>(scale(values[column]));
      if (std::ldexp(double{held}, exponent) != values[column])
        special_entries.push_back({.column = column, .value = values[column]});
    }
  });
  const auto added = std::span(special_entries).subspan(known);
  for (SpecialEntry& special : added) special.row = row;
  std::ranges::sort(added, {}, &SpecialEntry::column);

  for (double& value : values) value = scale(value);
}

void Encoder::load_scaled(const Rectangle& part) {
  panel_.resize(part.rows.count * part.columns);
  gather(source_, part, panel_.data());
  if (!metadata_.special_entries.empty()) drop_non_finite(panel_);
  for (std::size_t row = 0; row < part.rows.count; ++row) {
    const Scale scale(metadata_.exponents[part.rows.first + row]);
    for (double& value : std::span(panel_).subspan(row * part.columns, part.columns)) value = scale(value);
  }
}

// Leaves `part` of the block, whose rows count from the block's first, in combined_.
void Encoder::combine(const Layout& layout, BlockId block, const Rectangle& part) {
  const auto load_from = [&](BlockId data) {
    const RowRange rows = layout.rows_of(data);
    Rectangle present = part;
    present.rows = {.first = rows.first + part.rows.first,
                    .count = std::min(part.rows.count, minus_or_zero(rows.count, part.rows.first))};
    load_scaled(present);
  };
  if (!layout.is_parity(block)) {
    load_from(block);
    combined_.swap(panel_);
    combined_.resize(part.rows.count * part.columns, 0);
    return;
  }
  combined_.assign(part.rows.count * part.columns, 0);
  for (std::size_t slot = 0; slot < layout.code.k; ++slot) {
    load_from(layout.block_at(layout.stripe_of(block), slot));
    const double coefficient = layout.code.coefficient(layout.slot_of(block), slot);
    for (std::size_t i = 0; i < panel_.size(); ++i) combined_[i] += coefficient * panel_[i];
  }
}

void Encoder::encode(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) {
  invariant(metadata_.exponents.size() == layout.rows);
  const std::size_t columns = source_.matrix.columns;
  with_element_type(metadata_.precision, [&]<typename T> {
    T* to = reinterpret_cast<T*>(out.data());
    const std::size_t end = (offset + out.size()) / sizeof(T);
    for (std::size_t next = offset / sizeof(T); next < end; next += combined_.size()) {
      Rectangle part{.rows = {next / columns, 1}, .first_column = next % columns};
      part.columns = std::min(columns - part.first_column, end - next);
      if (part.columns == columns) part.rows.count = std::min(panel_rows(columns), (end - next) / columns);
      combine(layout, block, part);
      to = std::ranges::transform(combined_, to, [](double value) { return static_cast<T>(value); }).out;
    }
  });
}

std::vector<Checksums> Encoder::checksums_of(std::span<const RowRange> ranges) {
  const std::size_t columns = source_.matrix.columns;
  WeightedSum sum(columns);
  for (const RowRange& range : ranges) {
    for (std::size_t done = 0; done < range.count; done += panel_rows(columns)) {
      const RowRange rows{.first = range.first + done, .count = std::min(panel_rows(columns), range.count - done)};
      load_scaled({.rows = rows, .columns = columns});
      sum.add(weights().subspan(rows.first, rows.count), panel_.data(), Precision::float64);
    }
  }
  return sum.sums();
}

}  // namespace prorata
