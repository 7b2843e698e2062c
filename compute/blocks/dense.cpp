#include "compute/blocks/dense.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "compute/blocks/batch.hpp"

namespace prorata {
namespace {

constexpr std::size_t gather_bytes_max = 8 * mebibyte;

// Rows of the batch that lie one after another in memory.
struct Run {
  const std::byte* start;
  std::size_t rows;
  std::size_t stride;  // in bytes
};

std::vector<Run> runs_in(const Batch& batch, RowRange rows, std::size_t row_bytes, std::size_t skipped_bytes) {
  std::vector<Run> runs;
  for (std::size_t row = rows.first; row < rows.first + rows.count;) {
    const std::size_t offset = row % batch.format.rows;
    const Run run{.start = batch.blocks[row / batch.format.rows].data() + (offset * row_bytes) + skipped_bytes,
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
std::size_t merge_short_runs(std::span<const Run> runs, std::size_t row_bytes, std::size_t columns, Bytes& scratch,
                             Run& merged) {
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
  for (const Run& run : runs.first(count)) {
    for (std::size_t row = 0; row < run.rows; ++row) to = std::copy_n(run.start + (row * run.stride), row_bytes, to);
  }
  merged = {.start = scratch.data(), .rows = rows, .stride = row_bytes};
  return count;
}

template <typename T>
class DenseBlocks final : public BlockKind, public Combiner {
 public:
  [[nodiscard]] std::size_t bytes(const BlockFormat& format) const override {
    return saturating_product({format.rows, format.columns, sizeof(T)});
  }
  [[nodiscard]] std::size_t entries(const BlockFormat& format) const override { return format.rows * format.columns; }
  [[nodiscard]] bool is_valid(const BlockFormat& format, const Bytes& block) const override {
    return block.size() == bytes(format);
  }

  void expand(const BlockFormat& format, const Bytes& block, const Rectangle& part, double* out) const override {
    gather({.matrix = row_major(block.as<T>(), format.rows, format.columns)}, part, out);
  }

  void multiply(const Batch& batch, const Rectangle& piece, const Device& device) const override {
    const std::size_t depth = batch.x.rows;
    const auto x = Strided<const T>{batch.x.elements<T>(), depth, batch.x.columns}.part(
        {{0, depth}, piece.first_column, piece.columns});
    const Strided<T> result{batch.result.elements<T>(), batch.result.rows, batch.result.columns};
    const Batch::Panel panel = batch.panel.value_or(Batch::Panel{});
    const std::vector<Run> runs =
        runs_in(batch, piece.rows, batch.format.columns * sizeof(T), panel.first_row * sizeof(T));
    thread_local Bytes scratch;  // kept, because faulting it in costs more than filling it
    Rectangle part = piece;
    for (std::span<const Run> left = runs; !left.empty(); part.rows.first += part.rows.count) {
      Run run{};
      left = left.subspan(merge_short_runs(left, depth * sizeof(T), piece.columns, scratch, run));
      const Strided<const T> a{reinterpret_cast<const T*>(run.start), run.rows, depth, run.stride / sizeof(T)};
      part.rows.count = run.rows;
      if constexpr (std::is_same_v<T, float>) {
        const Strided<double> sums{panel.sums.elements<double>(), result.rows, result.columns};
        if (batch.panel ? sums.data != nullptr : depth > float32_run || batch.arithmetic == Arithmetic::extended) {
          device.product_in_float64(a, x, result.part(part), batch.arithmetic,
                                    sums.data != nullptr ? sums.part(part) : sums, panel.first_row > 0);
          continue;
        }
      }
      device.product(a, x, result.part(part), panel.first_row > 0);
    }
  }

  [[nodiscard]] const Combiner* combiner() const override { return this; }
  [[nodiscard]] std::size_t entry_bytes() const override { return sizeof(T); }

  void add(double weight, std::span<const std::byte> entries, double* sums) const override {
    const T* values = reinterpret_cast<const T*>(entries.data());
    for (std::size_t i = 0; i < entries.size() / sizeof(T); ++i) sums[i] += weight * values[i];
  }

  void store(const double* values, std::span<std::byte> entries) const override {
    std::transform(values, values + (entries.size() / sizeof(T)), reinterpret_cast<T*>(entries.data()),
                   [](double value) { return static_cast<T>(value); });
  }
};

}  // namespace

template <typename T>
const BlockKind& dense_blocks() {
  static const DenseBlocks<T> kind;
  return kind;
}

template const BlockKind& dense_blocks<float>();
template const BlockKind& dense_blocks<double>();

}  // namespace prorata
