#include "compute/coding/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "compute/kernels/simd/simd.hpp"

namespace prorata {
namespace {

constexpr std::size_t scan_slice_elements = std::size_t{1} << 22;

// A scaled entry is below 1, so this puts it into the top of float16's range. A row with a norm below 65536 is then
// only ever scaled up, which is exact.
constexpr Exponent float16_shift = 16;

constexpr std::size_t moments_max = std::size_t{1} << 22;  // which bounds the memory of the scan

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

Encoder::Encoder(RowSelection source, Precision precision, Storage storage, std::uint64_t checksum_seed, Extent extent)
    : source_(source),
      extent_(extent),
      metadata_{.precision = precision,
                .packing = {storage, storage == Storage::float16 ? float16_shift : 0},
                .columns = source.matrix.columns,
                .exponents = {},
                .special_entries = {},
                .checksum_seed = {checksum_seed},
                .checksums = {}},
      weights_({checksum_seed}, extent == Extent::whole ? source.rows() : SIZE_MAX),
      is_exact_(holds_all_of(storage, own_storage(source.matrix))),
      rounding_(storage),
      sum_(source.matrix.sparse ? 0 : source.matrix.columns),
      sparse_sum_(source.matrix.sparse ? source.matrix.columns : 0) {}

void Encoder::find_moments(Orientation orientation) {
  if (!orientation.is_complex && (orientation.is_by_columns || metadata_.columns <= moments_max))
    moments_.emplace(orientation.is_by_columns ? Lines::rows : Lines::columns, metadata_.columns);
}

bool Encoder::scan_more(ForEach for_each) {
  if (moments_ && moments_->lines() == Lines::rows && rows() > moments_max) moments_.reset();
  source_.matrix.sparse ? scan_more_sparse() : scan_more_dense(for_each);
  if (metadata_.exponents.size() < rows()) return true;
  if (extent_ == Extent::whole) finish();
  return false;
}

void Encoder::scan_more_dense(ForEach for_each) {
  constexpr std::size_t slices_at_once = 8;
  const std::size_t columns = metadata_.columns;
  const std::size_t done = metadata_.exponents.size();
  const std::size_t slice = divide_up(scan_slice_elements, panel_rows(columns) * columns) * panel_rows(columns);
  // Each survey has checksums of its own, which for very long rows would take much memory.
  const bool is_surveyed = is_plain() && columns <= scan_slice_elements / 16;
  const std::vector<RowRange> slices =
      split({done, std::min(slice * (is_surveyed ? slices_at_once : 1), rows() - done)}, slice);
  std::vector<std::optional<Survey>> surveys(slices.size());
  if (is_surveyed) for_each(slices.size(), [&](std::size_t index) { surveys[index] = survey(slices[index]); });
  for (std::size_t index = 0; index < slices.size(); ++index) {
    if (const std::optional<Survey>& found = surveys[index]) {
      metadata_.exponents.insert(metadata_.exponents.end(), found->exponents.begin(), found->exponents.end());
      largest_square_ = std::max(largest_square_, found->largest_square);
      sum_.add_sums(found->checksums);
      if (moments_) moments_->add(slices[index].first, found->moments);
    } else {
      scan_rows(slices[index]);
      if (metadata_.special_entries.size() > limits::special_entries) return;  // so that the caller can give up
    }
  }
}

void Encoder::continue_with(const MatrixView& rows) {
  first_row_ = metadata_.exponents.size();
  source_ = {.matrix = rows};
  if (subrow_length_ > 0) cut_source();
}

void Encoder::finish_moments() {
  if (!moments_) return;
  const std::size_t bytes =
      moments_->entries() * (size_of(metadata_.packing.storage) + (source_.matrix.sparse ? sizeof(std::uint32_t) : 0));
  const std::size_t whole_rows = rows() - metadata_.subrows.continued.size();
  const std::size_t lines = moments_->lines() == Lines::rows ? whole_rows : metadata_.columns;
  if (are_moments_worth_keeping(lines, bytes)) metadata_.moments = moments_->take(whole_rows);
  moments_.reset();
}

void Encoder::finish() {
  finish_moments();
  metadata_.checksums = source_.matrix.sparse ? sparse_sum_.take_sums() : std::exchange(sum_, WeightedSum(0)).sums();
  if (!is_integer(metadata_.packing.storage)) return;

  int& shift = metadata_.packing.shift;
  std::frexp(std::sqrt(largest_square_), &shift);
  std::ranges::replace(metadata_.exponents, Exponent{0}, static_cast<Exponent>(shift));
  const double factor = std::ldexp(1.0, -shift);
  for (Checksums& column : metadata_.checksums) {
    for (double& sum : column) sum *= factor;
  }
}

bool Encoder::is_plain() const {
  const MatrixView& matrix = source_.matrix;
  return !matrix.sparse && matrix.convert == nullptr && own_storage(matrix) == metadata_.packing.storage &&
         source_.chosen.empty() && matrix.column_stride == 1 && matrix.row_stride > 0 &&
         matrix.columns >= simd::transposed_columns_min(Precision::float64);
}

const std::byte* Encoder::entry_at(std::size_t row, std::size_t column) const {
  const MatrixView entry = part_of(source_.matrix, {{row - first_row_, 1}, column, 1});
  return static_cast<const std::byte*>(entry.data) + (entry.first * static_cast<std::ptrdiff_t>(entry_bytes(entry)));
}

// Returns nullopt if some row may have special entries or an extreme scale, and so needs scan_rows().
std::optional<Encoder::Survey> Encoder::survey(RowRange rows) const {
  const auto [storage, shift] = metadata_.packing;
  Survey found;
  std::vector<Checksums> buffer;
  const std::span<const Checksums> unscaled = weights_.of(rows, buffer);
  std::vector<Checksums> weights(unscaled.begin(), unscaled.end());
  for (std::size_t row = 0; row < rows.count; ++row) {
    const simd::RowSize size = simd::measure(storage, entry_at(rows.first + row, 0), metadata_.columns);
    found.largest_square = std::max(found.largest_square, size.square);
    if (is_integer(storage) || (size.square == 0 && size.least == infinity)) {
      found.exponents.push_back(size.square == 0 ? all_zero : Exponent{0});
      continue;
    }
    const std::optional<Exponent> exponent = exponent_from_square(size.square);
    if (!exponent || (*exponent > shift && size.least < std::ldexp(smallest_normal(storage), *exponent - shift)))
      return std::nullopt;
    found.exponents.push_back(*exponent);
    const double factor = std::ldexp(1.0, -*exponent);
    for (double& weight : weights[row]) weight *= factor;
  }
  found.checksums.resize(metadata_.columns);
  const RowRun run{entry_at(rows.first, 0), rows.count,
                   static_cast<std::size_t>(source_.matrix.row_stride) * size_of(storage)};
  simd::add_transposed_product({storage, std::span(&run, 1), metadata_.columns}, Precision::float64,
                               {weights.data(), rows.count, checksum_count},
                               {reinterpret_cast<double*>(found.checksums.data()), metadata_.columns, checksum_count});
  if (moments_) found.moments = moments_of(moments_->lines(), storage, run, metadata_.columns);
  return found;
}

void Encoder::scan_rows(RowRange rows) {
  const std::size_t columns = metadata_.columns;
  std::vector<Checksums> buffer;
  for_each_panel(source_, {rows.first - first_row_, rows.count}, [&](RowRange some, std::span<double> panel) {
    some.first += first_row_;
    for (std::size_t row = 0; !is_exact_ && row < some.count; ++row)
      rounding_.apply(some.first + row, panel.subspan(row * columns, columns));
    if (moments_) moments_->add_dense(some.first, panel);
    for (std::size_t row = 0; row < some.count; ++row)
      scan_row(some.first + row, panel.subspan(row * columns, columns));
    sum_.add(weights_.of(some, buffer), panel.data(), Precision::float64);
  });
}

// Takes a row that fits the storage type. Records its exponent and special entries, and leaves in `values` what its
// block will hold.
void Encoder::scan_row(std::size_t row, std::span<double> values) {
  if (is_integer(metadata_.packing.storage)) {
    scan_integer_row(values);
    return;
  }
  std::vector<SpecialEntry>& special_entries = metadata_.special_entries;
  const std::size_t known = special_entries.size();
  const Exponent exponent = metadata_.exponents.emplace_back(measure_line(values, special_entries));
  has_extreme_rows_ = has_extreme_rows_ || (exponent != all_zero && std::abs(exponent) > exponent_max / 2);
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

// Loads `part` of a data block, scaled and without padding. `part` counts rows from the block's first.
void Encoder::load_scaled(const Layout& layout, BlockId data, Rectangle part, std::vector<double>& panel) const {
  const RowRange rows = layout.rows_of(data);
  part.rows = {rows.first + part.rows.first, std::min(part.rows.count, minus_or_zero(rows.count, part.rows.first))};
  panel.resize(part.rows.count * part.columns);
  gather(source_, {{part.rows.first - first_row_, part.rows.count}, part.first_column, part.columns}, panel.data());
  scale(part.rows.first, part.columns, panel);
}

bool Encoder::can_encode(const Layout& layout, BlockId block) const {
  return layout.rows == metadata_.exponents.size() && layout.rows == rows() &&
         layout.rows_of(layout.block_at(layout.stripe_of(block), 0)).first >= first_row_;
}

void Encoder::encode(const Layout& layout, BlockId block, std::size_t offset, std::span<std::byte> out) const {
  invariant(can_encode(layout, block));
  if (layout.is_sparse()) {
    encode_sparse(layout, block, offset, out);
    return;
  }
  const std::size_t columns = metadata_.columns;
  const std::size_t size = size_of(formats_of(layout, metadata_).of(block).storage);
  const bool is_fast = is_plain() && metadata_.special_entries.empty() && !has_extreme_rows_;
  const std::size_t end = (offset + out.size()) / size;
  for (std::size_t next = offset / size; next < end;) {
    Rectangle part{.rows = {next / columns, 1}, .first_column = next % columns};
    part.columns = std::min(columns - part.first_column, end - next);
    if (part.columns == columns) part.rows.count = std::min(panel_rows(columns), (end - next) / columns);
    const std::span to = out.subspan((next * size) - offset, part.rows.count * part.columns * size);
    next += part.rows.count * part.columns;
    if (is_fast && part.columns >= simd::lanes(Precision::float32)) {
      encode_plain(layout, block, part, to);
    } else {
      encode_by_doubles(layout, block, part, to);
    }
  }
}

void Encoder::encode_by_doubles(const Layout& layout, BlockId block, const Rectangle& part,
                                std::span<std::byte> out) const {
  // Kept, because faulting them in costs more than filling them.
  thread_local std::vector<double> panel;
  thread_local BlockSum parity;
  const BlockFormat format = formats_of(layout, metadata_).of(block);
  if (!layout.is_parity(block)) {
    load_scaled(layout, block, part, panel);
    panel.resize(part.rows.count * part.columns, 0);
    format.kind().combiner()->store(format, panel.data(), out);
    return;
  }
  parity.clear();
  for (SlotId slot = 0; slot < layout.code.k; ++slot) {
    load_scaled(layout, layout.block_at(layout.stripe_of(block), slot), part, panel);
    parity.add(layout.code.coefficient(layout.slot_of(block), slot), dense_format(Precision::float64),
               std::as_bytes(std::span(panel)));
  }
  parity.write_to(format, out);
}

void Encoder::encode_plain(const Layout& layout, BlockId block, const Rectangle& part, std::span<std::byte> out) const {
  const BlockFormat format = formats_of(layout, metadata_).of(block);
  const std::size_t row_bytes = part.columns * size_of(format.storage);
  std::vector<simd::Addend> addends;
  for (std::size_t row = 0; row < part.rows.count; ++row) {
    addends.clear();
    for (SlotId slot = 0; slot < layout.code.k; ++slot) {
      if (!layout.is_parity(block) && slot != layout.slot_of(block)) continue;
      const std::size_t from =
          layout.rows_of(layout.block_at(layout.stripe_of(block), slot)).first + part.rows.first + row;
      if (from >= layout.rows) break;
      const int exponent = metadata_.exponents[from] == all_zero ? 0 : format.shift - metadata_.exponents[from];
      addends.push_back({entry_at(from, part.first_column),
                         std::ldexp(layout.code.coefficient(layout.slot_of(block), slot), exponent)});
    }
    const std::span to = out.subspan(row * row_bytes, row_bytes);
    if (addends.empty()) std::ranges::fill(to, std::byte{0});
    if (!addends.empty()) simd::combine(metadata_.packing.storage, addends, part.columns, format.storage, to.data());
  }
}

std::vector<Checksums> Encoder::checksums_of(std::span<const RowRange> ranges) const {
  if (source_.matrix.sparse) return sparse_checksums_of(ranges);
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
