#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/accelerator/device_product.hpp"

namespace prorata {
namespace {

using Use = Workspace::Use;

constexpr std::size_t thin_columns_max = 32;  // beyond that, arithmetic bounds a product, and the BLAS is better at it

// Some entries of dense blocks on the device.
struct Tile {
  DeviceBuffer buffer;
  std::size_t offset = 0;  // in bytes
  RowRange rows;           // of the batch
  Range terms;             // the columns of the blocks, counted from the panel's first
};

class DenseProduct final : public DeviceProduct {
 public:
  explicit DenseProduct(DeviceOperands operands)
      : of_(std::move(operands)),
        format_(of_.batch.format),
        pitch_(BlockCache::pitch_of(format_)),
        columns_(of_.batch.x.columns),
        result_(buffer(Use::result, of_.result_entries())) {
    const std::size_t skipped = of_.batch.panel.value_or(Batch::Panel{}).first_row * size_of(format_.storage);
    for (const BlockCache::Run& run : of_.runs) {
      runs_.push_back({run.buffer,
                       run.offset + skipped,
                       {run.blocks.first * format_.rows, run.blocks.count * format_.rows},
                       {0, of_.batch.depth()}});
    }
  }

  void launch() override {
    if (columns_ > thin_columns_max && of_.runtime().has_gemm()) {
      of_.batch.is_transposed ? launch_wide_transposed() : launch_wide();
    } else {
      of_.batch.is_transposed ? launch_thin_transposed() : launch_thin();
    }
  }

  void collect() override { collect_result(of_, result_); }

 private:
  [[nodiscard]] DeviceBuffer buffer(Use use, std::size_t entries) const {
    return of_.workspace.buffer(use, entries * size_of(of_.precision));
  }

  // How many things of so many entries fit one buffer of the workspace.
  [[nodiscard]] std::size_t fitting(std::size_t entries) const {
    return std::max<std::size_t>(of_.workspace.tile_bytes() / size_of(of_.precision) / entries, 1);
  }

  [[nodiscard]] Tile part_of(const Tile& tile, RowRange rows, Range terms) const {
    const std::size_t skipped =
        ((rows.first - tile.rows.first) * pitch_) + ((terms.first - tile.terms.first) * size_of(format_.storage));
    return {tile.buffer, tile.offset + skipped, rows, terms};
  }

  // The thin kernels come in three widths.
  [[nodiscard]] std::size_t width() const {
    return columns_ == 1 ? 1 : std::clamp<std::size_t>(std::bit_ceil(columns_), 4, 8);
  }

  void launch_on(const Tile& tile, const std::string& kernel, std::size_t items, const auto&... arguments) const {
    of_.runtime().launch(
        of_.precision, kernel, items,
        {tile.buffer, tile.offset, pitch_, tile.rows.count, tile.terms.count,
         static_cast<std::uint64_t>(format_.storage), static_cast<std::uint64_t>(format_.shift), arguments...});
  }

  // Adds up the `slices` in `parts`, and adds that to some rows of the result, or with `is_first` sets them to it. The
  // calls for the same rows must follow each other, since they carry the rounding errors along.
  void add_slices(const DeviceBuffer& parts, std::size_t slices, RowRange rows, bool is_first) const {
    using kernel_layout::slices_max;
    const std::size_t count = rows.count * columns_;
    std::size_t step = 1;
    for (; divide_up(slices, step) > slices_max; step *= slices_max) {
      of_.runtime().launch(of_.precision, "fold", count * divide_up(slices, step * slices_max),
                           {parts, count, slices, step});
    }
    of_.runtime().launch(of_.precision, "accumulate", count,
                         {parts, count, slices, step, result_, rows.first * columns_, buffer(Use::errors, count),
                          static_cast<std::uint64_t>(is_first)});
  }

  void launch_thin() const {
    const std::size_t depth = of_.batch.depth();
    const std::size_t group = kernel_layout::group_entries(of_.precision);
    const std::size_t groups = divide_up(depth, group);
    DeviceBuffer x = buffer(Use::x_by_columns, groups * group * columns_);
    of_.runtime().launch(of_.precision, "by_columns", groups * group * columns_, {of_.x, depth, columns_, x});

    // A work-item should have a few groups to read, or adding up its team's sums would take longer than making them.
    const std::size_t lanes = std::clamp<std::size_t>(std::bit_ceil(groups) / 4, 1, 32);
    const std::size_t slices = divide_up(depth, lanes * kernel_layout::terms_max);
    const std::size_t rows_per_work_group = Runtime::work_group / lanes * kernel_layout::rows_at_once;
    for (const Tile& run : runs_) {
      for (const RowRange rows : split(run.rows, slices == 1 ? run.rows.count : fitting(slices * columns_))) {
        const std::size_t work_groups =
            divide_up(rows.count, rows_per_work_group) * divide_up(columns_, width()) * slices;
        const DeviceBuffer out = slices == 1 ? result_ : buffer(Use::parts, slices * rows.count * columns_);
        launch_on(part_of(run, rows, run.terms), fmt::format("thin_{}", width()), work_groups * Runtime::work_group, x,
                  columns_, lanes, out, slices == 1 ? rows.first * columns_ : 0);
        if (slices > 1) add_slices(out, slices, rows, true);
      }
    }
  }

  void launch_thin_transposed() const {
    using kernel_layout::terms_max;
    const std::size_t aligned = kernel_layout::alignment;  // so that each range of columns starts on a vector
    for (const Range terms : split({0, of_.batch.depth()}, fitting(aligned * columns_) * aligned)) {
      const std::size_t groups = divide_up(terms.count, kernel_layout::group_entries(of_.precision));
      for (const Tile& run : runs_) {
        for (const RowRange rows : split(run.rows, fitting(terms.count * columns_) * terms_max)) {
          const std::size_t slices = divide_up(rows.count, terms_max);
          const std::size_t work_groups =
              divide_up(slices * groups, Runtime::work_group) * divide_up(columns_, width());
          const DeviceBuffer parts = buffer(Use::parts, slices * terms.count * columns_);
          launch_on(part_of(run, rows, terms), fmt::format("transposed_{}", width()), work_groups * Runtime::work_group,
                    of_.x, rows.first * columns_, columns_, parts);
          add_slices(parts, slices, terms, rows.first == 0);
        }
      }
    }
  }

  // Sets `c` to the tile, or its transpose, times the matching rows of X. A device's BLAS adds up all terms in turn, so
  // on constant data its error grows with their number. It therefore gets about as few at a time as a CPU's BLAS takes.
  void launch_gemm(const Tile& tile, const Runtime::Operand& c) const {
    const std::size_t size = size_of(of_.precision);
    Runtime::Operand a{tile.buffer, tile.offset / size, pitch_ / size};
    if (format_.storage != storage_of(of_.precision)) {
      a = {buffer(Use::widened, tile.rows.count * tile.terms.count), 0, tile.terms.count};
      launch_on(tile, "widen", tile.rows.count * tile.terms.count, a.buffer);
    }
    const bool is_transposed = of_.batch.is_transposed;
    const Range inner = is_transposed ? tile.rows : tile.terms;
    for (const Range some : split({0, inner.count}, of_.precision == Precision::float32 ? 512 : 256)) {
      of_.runtime().gemm(of_.precision,
                         {.a = {a.buffer, a.offset + (some.first * (is_transposed ? a.stride : 1)), a.stride},
                          .x = {of_.x, (inner.first + some.first) * columns_, columns_},
                          .c = c,
                          .rows = is_transposed ? tile.terms.count : tile.rows.count,
                          .depth = some.count,
                          .columns = columns_,
                          .factor = std::ldexp(1.0, -format_.shift),
                          .transposes_a = is_transposed,
                          .adds = some.first > 0},
                         [&](std::size_t bytes) { return of_.workspace.buffer(Use::of_blas, bytes); });
    }
  }

  void add_gemm(const Tile& tile, RowRange result_rows, bool is_first) const {
    const DeviceBuffer parts = buffer(Use::parts, result_rows.count * columns_);
    launch_gemm(tile, {parts, 0, columns_});
    add_slices(parts, 1, result_rows, is_first);
  }

  void launch_wide() const {
    const std::size_t depth = of_.batch.depth();
    for (const Tile& run : runs_) {
      for (const RowRange rows : split(run.rows, fitting(std::max(columns_, std::min(depth, float32_run))))) {
        if (depth <= float32_run) {
          launch_gemm(part_of(run, rows, run.terms), {result_, rows.first * columns_, columns_});
          continue;
        }
        for (const Range terms : split(run.terms, float32_run))
          add_gemm(part_of(run, rows, terms), rows, terms.first == 0);
      }
    }
  }

  void launch_wide_transposed() const {
    for (const Range terms : split({0, of_.batch.depth()}, fitting(std::max(columns_, float32_run)))) {
      for (const Tile& run : runs_) {
        for (const RowRange rows : split(run.rows, float32_run))
          add_gemm(part_of(run, rows, terms), terms, rows.first == 0);
      }
    }
  }

  DeviceOperands of_;
  BlockFormat format_;
  std::size_t pitch_;
  std::size_t columns_;
  DeviceBuffer result_;
  std::vector<Tile> runs_;
};

}  // namespace

std::unique_ptr<DeviceProduct> dense_product(DeviceOperands operands) {
  return std::make_unique<DenseProduct>(std::move(operands));
}

}  // namespace prorata
