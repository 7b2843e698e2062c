#include "sink/formats/sparse_array.hpp"

#include <fmt/format.h>

#include "base/numbers.hpp"
#include "compute/blocks/sparse.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

// `need` says what takes so many bytes.
[[noreturn]] void fail_over_limit(const std::string& need, std::size_t bytes_max) {
  throw InputError(
      fmt::format("{}, and the limit is {}; raise --expand-to if the memory is there", need, format_bytes(bytes_max)));
}

}  // namespace

void require_sides_within(const MatrixView& shape, std::size_t bytes_max) {
  constexpr std::size_t bytes_per_line = 32;  // about what its start, its scale or its checksums take in a sink
  const std::size_t bytes = (shape.rows + shape.columns) * bytes_per_line;
  if (bytes <= bytes_max) return;
  fail_over_limit(
      fmt::format("even without entries, this {} x {} matrix takes {}", shape.rows, shape.columns, format_bytes(bytes)),
      bytes_max);
}

void require_entries_within(std::size_t entries, std::size_t bytes_max) {
  const std::size_t bytes = saturating_product({entries, (3 * sizeof(std::uint32_t)) + (2 * sizeof(double))});
  if (bytes <= bytes_max) return;
  fail_over_limit(fmt::format("its entries take {} while they are sorted", format_bytes(bytes)), bytes_max);
}

Array made_dense(Array array, std::size_t bytes_max) {
  const MatrixView& view = array.view;
  if (!view.sparse) return array;
  if (const std::size_t bytes = saturating_product({view.rows, view.columns, entry_bytes(view)}); bytes > bytes_max) {
    fail_over_limit(
        fmt::format("made dense, this {} x {} matrix takes {}", view.rows, view.columns, format_bytes(bytes)),
        bytes_max);
  }
  HeldView dense = as_dense(view);
  array.view = dense.view;
  array.owner = std::move(dense.owner);
  return array;
}

bool is_smaller_dense(const MatrixView& sparse, Storage storage) {
  const std::size_t parts = sparse.is_complex ? 2 : 1;
  return saturating_product({sparse.rows, sparse.columns, parts, size_of(storage)}) <
         SparseBlock::bytes_for(storage, sparse.rows, parts * entry_count(sparse));
}

HeldView sparse_columns_of(const MatrixView& sparse, std::span<const std::size_t> kept) {
  const HeldView by_columns = canonical(sparse.transposed());
  SparseMatrix chosen{sparse.rows, own_storage(by_columns.view), sparse.is_complex};
  Rounding exact(chosen.storage);
  for (const RowRange some : as_ranges(kept)) append_rows(chosen, slice_of(by_columns.view, 0, some), exact);
  HeldView held = hold(std::move(chosen));
  held.view = held.view.transposed();
  if (!sparse.storage) {
    held.view.storage.reset();
    held.view.convert = sparse.convert != nullptr ? loader_of(own_storage(sparse)) : nullptr;
  }
  return held;
}

}  // namespace prorata
