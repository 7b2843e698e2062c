#include "compute/blocks/dense.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "compute/blocks/batch.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {
namespace {

constexpr std::size_t gather_bytes_max = 8 * mebibyte;

bool needs_float64_sums(const Batch& batch) {
  return !batch.panel && (batch.x.rows > float32_run || batch.arithmetic == Arithmetic::extended);
}

std::vector<RowRun> runs_in(const Batch& batch, RowRange rows) {
  const std::size_t row_bytes = batch.format.columns * size_of(batch.format.storage);
  const std::size_t skipped_bytes = batch.panel ? batch.panel->first_row * size_of(batch.format.storage) : 0;
  std::vector<RowRun> runs;
  for (std::size_t row = rows.first; row < rows.first + rows.count;) {
    const std::size_t offset = row % batch.format.rows;
    const RowRun run{.start = batch.blocks[row / batch.format.rows].data() + (offset * row_bytes) + skipped_bytes,
                     .rows = std::min(batch.format.rows - offset, rows.first + rows.count - row),
                     .stride = row_bytes};
    if (!runs.empty() && runs.back().start + (runs.back().rows * row_bytes) == run.start) {
      runs.back().rows += run.rows;
    } else {
      runs.push_back(run);
    }
    row += run.rows;
  }
  return runs;
}

// Each BLAS call packs all of X anew, so runs with fewer rows than X has `columns` are copied together into `scratch`.
// Sets `merged` to the run to multiply next, and returns how many of `runs` that covers.
std::size_t merge_short_runs(std::span<const RowRun> runs, std::size_t row_bytes, std::size_t columns, Bytes& scratch,
                             RowRun& merged) {
  std::size_t count = 0;
  std::size_t rows = 0;
  while (count < runs.size() && runs[count].rows < columns &&
         (rows + runs[count].rows) * row_bytes <= gather_bytes_max) {
    rows += runs[count++].rows;
  }
  if (count < 2) {
    merged = runs.front();
    return 1;
  }
  if (scratch.empty()) scratch = Bytes::allocate(gather_bytes_max);
  std::byte* to = scratch.data();
  for (const RowRun& run : runs.first(count)) {
    for (std::size_t row = 0; row < run.rows; ++row) to = std::copy_n(run.start + (row * run.stride), row_bytes, to);
  }
  merged = {.start = scratch.data(), .rows = rows, .stride = row_bytes};
  return count;
}

// c = a x or c += a x by the device's general kernel, with float32 terms added up in float64 where the batch needs it.
template <typename T>
void general_product(const Batch& batch, Strided<const T> a, Strided<const T> x, Strided<T> c, Strided<double> sums,
                     bool adds, const Device& device) {
  if constexpr (std::is_same_v<T, float>) {
    if (sums.data != nullptr || needs_float64_sums(batch))
      return device.product_in_float64(a, x, c, batch.arithmetic, sums, adds);
  }
  device.product(a, x, c, adds);
}

// The operands of one piece of a batch.
template <typename T>
struct Operands {
  Operands(const Batch& batch, const Rectangle& piece)
      : panel(batch.panel.value_or(Batch::Panel{})),
        x(Strided<const T>{batch.x.elements<T>(), batch.x.rows, batch.x.columns}.part(
            {{0, batch.x.rows}, piece.first_column, piece.columns})),
        c(Strided<T>{batch.result.elements<T>(), batch.result.rows, batch.result.columns}.part(piece)) {
    if (panel.sums.data)
      sums = Strided<double>{panel.sums.elements<double>(), batch.result.rows, batch.result.columns}.part(piece);
  }

  [[nodiscard]] Strided<double> sums_of(const Rectangle& part) const {
    return sums.data != nullptr ? sums.part(part) : sums;
  }

  Batch::Panel panel;
  Strided<const T> x;
  Strided<T> c;
  Strided<double> sums;
};

// For blocks that are already in the precision of the product.
template <typename T>
void multiply_in_place(const Batch& batch, const Operands<T>& of, std::span<const RowRun> runs, const Device& device) {
  thread_local Bytes scratch;  // kept, because faulting it in costs more than filling it
  for (Rectangle part{.rows = {}, .columns = of.c.columns}; !runs.empty(); part.rows.first += part.rows.count) {
    RowRun run{};
    runs = runs.subspan(merge_short_runs(runs, of.x.rows * sizeof(T), of.c.columns, scratch, run));
    part.rows.count = run.rows;
    const Strided<const T> a{reinterpret_cast<const T*>(run.start), run.rows, of.x.rows, run.stride / sizeof(T)};
    general_product(batch, a, of.x, of.c.part(part), of.sums_of(part), of.panel.first_row > 0, device);
  }
}

// For any others. It converts one tile at a time into a buffer. Each call of the kernel packs X again, so a wider X
// gets a taller tile.
template <typename T>
void multiply_widened(const Batch& batch, const Rectangle& piece, const Operands<T>& of, StoredRows a,
                      const Device& device) {
  thread_local std::vector<T> tile;
  thread_local std::vector<double> own_sums;
  const bool is_summed_apart = std::is_same_v<T, float> && needs_float64_sums(batch);
  const std::size_t depth = std::min<std::size_t>(a.columns, is_summed_apart ? float32_run : 512);
  const std::size_t height =
      std::max(std::clamp<std::size_t>(3 * piece.columns, 192, 1024), 64 * kibibyte / sizeof(T) / depth);
  for (const RowRange rows : split({0, piece.rows.count}, height)) {
    const Rectangle part{.rows = rows, .columns = piece.columns};
    if (is_summed_apart) own_sums.resize(rows.count * part.columns);
    const Strided<double> sums =
        is_summed_apart ? Strided<double>{own_sums.data(), rows.count, part.columns} : of.sums_of(part);
    const std::vector<RowRun> runs = runs_in(batch, {piece.rows.first + rows.first, rows.count});
    a.runs = runs;
    for (const RowRange terms : split({0, a.columns}, depth)) {
      tile.resize(std::max(tile.size(), rows.count * terms.count));
      device.widen(a, terms.first, batch.x.precision, {tile.data(), rows.count, terms.count});
      general_product<T>(batch, {tile.data(), rows.count, terms.count}, of.x.part({terms, 0, part.columns}),
                         of.c.part(part), sums, of.panel.first_row + terms.first > 0, device);
    }
  }
  if (own_sums.size() * sizeof(double) > gather_bytes_max) own_sums = std::vector<double>();
}

template <typename T>
void multiply_as(const Batch& batch, const Rectangle& piece, const Device& device) {
  const Operands<T> of(batch, piece);
  const std::vector<RowRun> runs = runs_in(batch, piece.rows);
  const StoredRows a{.storage = batch.format.storage,
                     .runs = runs,
                     .columns = of.x.rows,
                     .factor = std::ldexp(1.0, -batch.format.shift)};
  if (batch.x_strips) {
    device.product_by_strips(a, batch.x.precision, {batch.x.elements<std::byte>(), *batch.x_strips}, piece.first_column,
                             {of.c.data, of.c.rows, of.c.columns, of.c.stride});
    return;
  }
  if (!batch.panel && device.thin_product(a, batch.x.precision, {of.x.data, of.x.rows, of.x.columns, of.x.stride},
                                          {of.c.data, of.c.rows, of.c.columns, of.c.stride}, batch.arithmetic))
    return;
  if (a.storage == storage_of(batch.x.precision)) {
    multiply_in_place(batch, of, runs, device);
  } else {
    multiply_widened(batch, piece, of, a, device);
  }
}

class DenseBlocks final : public BlockKind, public Combiner {
 public:
  [[nodiscard]] std::size_t bytes(const BlockFormat& format) const override {
    return saturating_product({format.rows, format.columns, size_of(format.storage)});
  }
  [[nodiscard]] std::size_t entries(const BlockFormat& format) const override { return format.rows * format.columns; }
  [[nodiscard]] bool is_valid(const BlockFormat& format, const Bytes& block) const override {
    return block.size() == bytes(format);
  }

  void expand(const BlockFormat& format, const Bytes& block, const Rectangle& part, double* out) const override {
    gather({.matrix = row_major(block.data(), format.storage, format.rows, format.columns)}, part, out);
    const double factor = std::ldexp(1.0, -format.shift);
    for (std::size_t i = 0; format.shift != 0 && i < part.rows.count * part.columns; ++i) out[i] *= factor;
  }

  void multiply(const Batch& batch, const Rectangle& piece, const Device& device) const override {
    with_element_type(batch.x.precision, [&]<typename T> { multiply_as<T>(batch, piece, device); });
  }

  void multiply_transposed(const Batch& batch, const Rectangle& piece, const Device& device) const override {
    std::vector<RowRun> runs = runs_in(batch, piece.rows);
    for (RowRun& run : runs) run.start += piece.first_column * size_of(batch.format.storage);
    const StoredRows a{batch.format.storage, runs, piece.columns, std::ldexp(1.0, -batch.format.shift)};
    const Matrix weights = rows_of(batch.x, piece.rows);
    const auto add_to = [&](double* sums) {
      device.add_transposed_product(a, weights.precision, {weights.data.get(), weights.rows, weights.columns},
                                    {sums, piece.columns, weights.columns});
    };
    add_to_result(batch, piece, false, add_to);
  }

  [[nodiscard]] Bytes select(const BlockFormat& format, const Bytes& block, std::span<const RowRange> rows,
                             std::span<const RowRange> columns) const override {
    const std::size_t size = size_of(format.storage);
    if (rows.size() == 1 && count_in(columns) == format.columns)
      return block.slice(rows.front().first * format.columns * size, rows.front().count * format.columns * size);
    Bytes selected = Bytes::allocate(count_in(rows) * count_in(columns) * size);
    std::byte* to = selected.data();
    for (const RowRange some : rows) {
      for (std::size_t row = some.first; row < some.end(); ++row) {
        for (const RowRange run : columns)
          to = std::copy_n(block.data() + (((row * format.columns) + run.first) * size), run.count * size, to);
      }
    }
    return selected;
  }

  [[nodiscard]] bool is_selection(const BlockFormat& format, const Bytes& selected, std::size_t rows,
                                  std::size_t columns) const override {
    return is_valid({format.storage, rows, columns}, selected);
  }

  [[nodiscard]] const Combiner* combiner() const override { return this; }

  void add(const BlockFormat& format, double weight, std::span<const std::byte> entries, double* sums) const override {
    std::array<double, 512> values;
    const double factor = std::ldexp(weight, -format.shift);
    const auto load = loader_of(format.storage);
    for (std::size_t done = 0, total = entries.size() / size_of(format.storage); done < total; done += values.size()) {
      const std::size_t count = std::min(values.size(), total - done);
      load(entries.data(), static_cast<std::ptrdiff_t>(done), 1, count, values.data());
      for (std::size_t i = 0; i < count; ++i) sums[done + i] += factor * values[i];
    }
  }

  void store(const BlockFormat& format, const double* values, std::span<std::byte> entries) const override {
    store_as(format.storage, {values, entries.size() / size_of(format.storage)}, std::ldexp(1.0, format.shift),
             entries.data());
  }
};

}  // namespace

const BlockKind& dense_blocks() {
  static const DenseBlocks kind;
  return kind;
}

}  // namespace prorata
