#include "compute/blocks/sparse.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "compute/blocks/batch.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {
namespace {

// Calls `action` for the part of each block that is in `rows` of the batch, with the batch's row at which it begins.
void for_each_run(const Batch& batch, RowRange rows, const std::function<void(const SparseRun&, std::size_t)>& action) {
  for (std::size_t index = 0, first = 0; index < batch.blocks.size(); first += batch.heights[index++]) {
    const RowRange some = overlap(rows, {first, batch.heights[index]});
    const SparseBlock block(batch.format.with_rows(batch.heights[index]), batch.blocks[index].span());
    if (some.count > 0) action(block.run({some.first - first, some.count}), some.first);
  }
}

// `part` of a matrix, for a Device.
template <typename Void>
Strided<Void> untyped(const Matrix& matrix, const Rectangle& part) {
  const std::size_t offset = ((part.rows.first * matrix.columns) + part.first_column) * size_of(matrix.precision);
  return {matrix.elements<std::byte>() + offset, part.rows.count, part.columns, matrix.columns};
}

bool is_within(std::span<const RowRange> ranges, std::size_t index) {
  const auto found = std::ranges::upper_bound(ranges, index, {}, &RowRange::end);
  return found != ranges.end() && found->first <= index;
}

class SparseBlocks final : public BlockKind {
 public:
  [[nodiscard]] std::size_t bytes(const BlockFormat& format) const override { return format.sparse_bytes; }
  [[nodiscard]] std::size_t entries(const BlockFormat& format) const override {
    return divide_up(format.sparse_bytes, SparseBlock::entry_bytes(format.storage));
  }

  [[nodiscard]] bool is_valid(const BlockFormat& format, const Bytes& bytes) const override {
    if (bytes.size() != format.sparse_bytes || bytes.size() % SparseBlock::alignment != 0 ||
        format.rows > bytes.size() / SparseBlock::index_bytes)
      return false;
    const SparseBlock block(format, bytes.span());
    for (std::size_t first = 0; const std::size_t end : block.ends) {
      if (end < first || end > block.columns.size()) return false;
      const std::span columns = block.columns.subspan(first, end - first);
      if (!columns.empty() && columns.back() >= format.columns) return false;
      if (std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end()) return false;
      first = end;
    }
    return true;
  }

  void expand(const BlockFormat& format, const Bytes& bytes, const Rectangle& part, double* out) const override {
    const SparseBlock block(format, bytes.span());
    std::fill_n(out, part.rows.count * part.columns, 0.0);
    for (std::size_t row = 0; row < part.rows.count; ++row) {
      const Range entries = block.entries_in({part.rows.first + row, 1});
      for (std::size_t entry = entries.first; entry < entries.end(); ++entry) {
        const std::size_t column = block.columns[entry] - part.first_column;
        if (column >= part.columns) continue;
        double& value = out[(row * part.columns) + column];
        loader_of(format.storage)(block.values, static_cast<std::ptrdiff_t>(entry), 1, 1, &value);
        value = std::ldexp(value, -format.shift);
      }
    }
  }

  void multiply(const Batch& batch, const Rectangle& piece, const Device& device) const override {
    const auto x = untyped<const void>(batch.x, {{0, batch.x.rows}, piece.first_column, piece.columns});
    for_each_run(batch, piece.rows, [&](const SparseRun& run, std::size_t row) {
      const auto c = untyped<void>(batch.result, {{row, run.ends.size()}, piece.first_column, piece.columns});
      device.sparse_product(run, batch.x.precision, x, c, batch.arithmetic);
    });
  }

  // A column's terms are added one after the other, so its error grows with their number. Where the blocks have many
  // more entries than columns, it costs little to sum each block apart.
  void multiply_transposed(const Batch& batch, const Rectangle& piece, const Device& device) const override {
    const auto add = [&](const SparseRun& run, std::size_t row, double* sums) {
      device.add_transposed_sparse_product(run, batch.x.precision,
                                           untyped<const void>(batch.x, {{row, run.ends.size()}, 0, batch.x.columns}),
                                           {sums, piece.columns, batch.x.columns}, piece.first_column);
    };
    if (entries(batch.format) >= 16 * batch.depth()) {
      for_each_run(batch, piece.rows, [&](const SparseRun& run, std::size_t row) {
        add_to_result(batch, piece, true, [&](double* sums) { add(run, row, sums); });
      });
      return;
    }
    add_to_result(batch, piece, false, [&](double* sums) {
      for_each_run(batch, piece.rows, [&](const SparseRun& run, std::size_t row) { add(run, row, sums); });
    });
  }

  [[nodiscard]] Bytes select(const BlockFormat& format, const Bytes& bytes, std::span<const RowRange> rows,
                             std::span<const RowRange> columns) const override {
    if (count_in(rows) == format.rows && count_in(columns) == format.columns) return bytes;
    const SparseBlock from(format, bytes.span());
    std::vector<std::uint32_t> ends;
    std::vector<std::size_t> chosen;
    for (const RowRange some : rows) {
      for (std::size_t row = some.first; row < some.end(); ++row) {
        const Range entries = from.entries_in({row, 1});
        for (std::size_t entry = entries.first; entry < entries.end(); ++entry) {
          if (is_within(columns, from.columns[entry])) chosen.push_back(entry);
        }
        ends.push_back(static_cast<std::uint32_t>(chosen.size()));
      }
    }
    Bytes selected = Bytes::allocate(SparseBlock::bytes_for(format.storage, ends.size(), chosen.size()));
    std::ranges::fill(selected.span(), std::byte{0});
    const SparseBlock to(format.with_rows(ends.size()), selected.span());
    std::ranges::copy(ends, to.ends.begin());
    for (std::size_t i = 0, size = size_of(format.storage); i < chosen.size(); ++i) {
      to.columns[i] = from.columns[chosen[i]];
      std::copy_n(from.values + (chosen[i] * size), size, to.values + (i * size));
    }
    return selected;
  }

  [[nodiscard]] bool is_selection(const BlockFormat& format, const Bytes& selected, std::size_t rows,
                                  std::size_t /*columns*/) const override {
    return selected.size() <= format.sparse_bytes &&
           is_valid({format.storage, rows, format.columns, format.shift, selected.size()}, selected);
  }

  [[nodiscard]] const Combiner* combiner() const override { return nullptr; }
};

}  // namespace

const BlockKind& sparse_blocks() {
  static const SparseBlocks kind;
  return kind;
}

std::size_t SparseBlock::bytes_for(Storage storage, std::size_t rows, std::size_t entries) {
  return divide_up((rows * index_bytes) + (entries * entry_bytes(storage)), alignment) * alignment;
}

SparseBlock::SparseBlock(const BlockFormat& own_format, std::span<std::byte> block)
    : format(own_format), values(block.data()) {
  const std::span words(reinterpret_cast<std::uint32_t*>(block.data()), block.size() / index_bytes);
  const std::size_t room = (block.size() - (format.rows * index_bytes)) / entry_bytes(format.storage);
  ends = words.last(format.rows);
  columns = words.last(room + format.rows).first(room);
}

// Within the block, even if its memory has gone bad.
Range SparseBlock::entries_in(RowRange rows) const {
  const std::size_t end = std::min<std::size_t>(ends[rows.end() - 1], columns.size());
  const std::size_t first = std::min<std::size_t>(rows.first == 0 ? 0 : ends[rows.first - 1], end);
  return {first, end - first};
}

SparseRun SparseBlock::run(RowRange rows) const {
  return {format.storage, ends.subspan(rows.first, rows.count), entries_in(rows).first, columns,
          values,         std::ldexp(1.0, -format.shift)};
}

}  // namespace prorata
