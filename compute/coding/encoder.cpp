#include "compute/coding/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/invariant.hpp"

namespace prorata {
namespace {

constexpr std::size_t scan_slice_elements = std::size_t{1} << 22;

// A scaled entry is below 1, so this puts it into the top of float16's range. A row with a norm below 65536 is then
// only ever scaled up, which is exact.
constexpr Exponent float16_shift = 16;

double smallest_normal(Storage storage) {
  if (storage == Storage::float16) return 0x1p-14;
  return storage == Storage::float32 ? double{std::numeric_limits<float>::min()} : std::numeric_limits<double>::min();
}

void scale_down(std::span<double> values, Exponent exponent) {
  const Scale by(exponent);
  for (double& value : values) value = by(value);
}

// Whether some non-zero value is so small that scaling would make it subnormal. Written to vectorise.
bool has_tiny(std::span<const double> values, double limit) {
  double found = 0;
  for (const double value : values) found = std::abs(value) < limit && value != 0 ? 1 : found;
  return found != 0;
}

}  // namespace

Encoder::Encoder(RowSelection source, Precision precision, Storage storage, std::uint64_t checksum_seed)
    : source_(source),
      metadata_{.precision = precision,
                .packing = {storage, storage == Storage::float16 ? float16_shift : 0},
                .columns = source.matrix.columns,
                .exponents = {},
                .special_entries = {},
                .checksum_seed = {checksum_seed},
                .checksums = {}},
      weights_({checksum_seed}, source.rows()),
      is_exact_(holds_all_of(storage, own_storage(source.matrix))),
      rounding_(storage),
      sum_(source.matrix.columns) {}

bool Encoder::scan_more() {
  const std::size_t columns = metadata_.columns;
  const std::size_t done = metadata_.exponents.size();
  const std::size_t slice = divide_up(scan_slice_elements, panel_rows(columns) * columns) * panel_rows(columns);
  std::vector<Checksums> buffer;
  for_each_panel(source_, {done, std::min(slice, source_.rows() - done)}, [&](RowRange rows, std::span<double> panel) {
    for (std::size_t row = 0; row < rows.count; ++row)
      scan_row(rows.first + row, panel.subspan(row * columns, columns));
    sum_.add(weights_.of(rows, buffer), panel.data(), Precision::float64);
  });
  if (metadata_.exponents.size() < source_.rows()) return true;
  metadata_.checksums = std::exchange(sum_, WeightedSum(0)).sums();
  if (!is_integer(metadata_.packing.storage)) return false;

  int& shift = metadata_.packing.shift;
  std::frexp(std::sqrt(largest_square_), &shift);
  std::ranges::replace(metadata_.exponents, Exponent{0}, static_cast<Exponent>(shift));
  const double factor = std::ldexp(1.0, -shift);
  for (Checksums& column : metadata_.checksums) {
    for (double& sum : column) sum *= factor;
  }
  return false;
}

// Records the row's exponent and special entries, and leaves in `values` what its block will hold.
void Encoder::scan_row(std::size_t row, std::span<double> values) {
  if (!is_exact_) rounding_.apply(row, values);
  if (is_integer(metadata_.packing.storage)) {
    scan_integer_row(values);
    return;
  }
  std::vector<SpecialEntry>& special_entries = metadata_.special_entries;
  const std::size_t known = special_entries.size();
  const Exponent exponent = metadata_.exponents.emplace_back(measure_line(values, special_entries));
  if (special_entries.size() > known) drop_non_finite(values);
  note_rounded_entries(exponent, values);
  const auto added = std::span(special_entries).subspan(known);
  for (SpecialEntry& special : added) special.row = row;
  std::ranges::sort(added, {}, &SpecialEntry::column);
  scale_down(values, exponent);
}

// The exponent is not known before the last row, so the row stays unscaled for now.
void Encoder::scan_integer_row(std::span<const double> values) {
  const double square = std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0);
  largest_square_ = std::max(largest_square_, square);
  metadata_.exponents.push_back(square == 0 ? all_zero : Exponent{0});
}

// Scaling down may round a tiny entry. `get` must be exact, so such an entry becomes a special one. Only in float16 is
// the change large enough for a product to notice.
void Encoder::note_rounded_entries(Exponent exponent, std::span<double> values) {
  const auto [storage, shift] = metadata_.packing;
  const int down = exponent - shift;
  if (down <= 0 || !has_tiny(values, std::ldexp(smallest_normal(storage), down))) return;
  for (std::size_t column = 0; column < values.size(); ++column) {
    double held = std::ldexp(values[column], -down);
    round_to(storage, std::span(&held, 1));
    held = std::ldexp(held, down);
    if (held == values[column]) continue;
    const double value = std::exchange(values[column], held);
    metadata_.special_entries.push_back(
        {.column = column, .value = value, .lost = storage == Storage::float16 ? value - held : 0});
  }
}

// Turns entries of the source into those of the scaled matrix.
void Encoder::scale(std::size_t first_row, std::size_t columns, std::span<double> values) const {
  const Storage storage = metadata_.packing.storage;
  if (!is_exact_) round_to(storage, values);
  if (!metadata_.special_entries.empty()) drop_non_finite(values);
  for (std::size_t row = 0; row * columns < values.size(); ++row) {
    const Exponent exponent = metadata_.exponents[first_row + row];
    const std::span line = values.subspan(row * columns, columns);
    const bool is_rounded = storage == Storage::float16 && exponent > float16_shift;  // as note_rounded_entries() found
    if (is_rounded) {
      scale_down(line, static_cast<Exponent>(exponent - float16_shift));
      round_to(storage, line);
    }
    scale_down(line, is_rounded ? float16_shift : exponent);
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
  const BlockFormat format = formats_of(layout, metadata_).of(block);
  const std::size_t end = (offset + out.size()) / size_of(format.storage);
  for (std::size_t next = offset / size_of(format.storage); next < end;) {
    Rectangle part{.rows = {next / columns, 1}, .first_column = next % columns};
    part.columns = std::min(columns - part.first_column, end - next);
    if (part.columns == columns) part.rows.count = std::min(panel_rows(columns), (end - next) / columns);
    const std::size_t entries = part.rows.count * part.columns;
    const std::span to = out.subspan((next * size_of(format.storage)) - offset, entries * size_of(format.storage));
    next += entries;
    if (!layout.is_parity(block)) {
      load_scaled(layout, block, part);
      panel_.resize(entries, 0);
      format.kind().combiner()->store(format, panel_.data(), to);
      continue;
    }
    for (SlotId slot = 0; slot < layout.code.k; ++slot) {
      load_scaled(layout, layout.block_at(layout.stripe_of(block), slot), part);
      parity_.add(layout.code.coefficient(layout.slot_of(block), slot), dense_format(Precision::float64),
                  std::as_bytes(std::span(panel_)));
    }
    parity_.write_to(format, to);
  }
}

std::vector<Checksums> Encoder::checksums_of(std::span<const RowRange> ranges) const {
  WeightedSum sum(source_.matrix.columns);
  std::vector<Checksums> buffer;
  for (const RowRange& range : ranges) {
    for_each_panel(source_, range, [&](RowRange rows, std::span<double> panel) {
      scale(rows.first, source_.matrix.columns, panel);
      sum.add(weights_.of(rows, buffer), panel.data(), Precision::float64);
    });
  }
  return sum.sums();
}

}  // namespace prorata
