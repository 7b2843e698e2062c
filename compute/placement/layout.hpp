#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <variant>
#include <vector>

#include "base/numbers.hpp"
#include "compute/coding/code.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/placement/apportion.hpp"
#include "compute/placement/granularity.hpp"

namespace prorata {

// How a matrix's rows are cut into blocks and stripes, and who holds each block. Block b is slot b % (k + r) of stripe
// b / (k + r). No holder has two blocks of one stripe. With 7 rows, block_rows = 2, k = 2 and r = 1:
//
//     stripe 0:  block 0 = rows 0-1   block 1 = rows 2-3                   block 2 = parity
//     stripe 1:  block 3 = rows 4-5   block 4 = row 6 and a row of zeros   block 5 = parity
//
// Sparse blocks all have the same bytes, and so about the same work, but differ in height. Their k is 1.
struct Layout {
  std::size_t rows = 0;
  std::size_t block_rows = 1;
  Code code;
  std::size_t holders = 0;
  ByBlock<HolderId> holder_of;
  std::size_t sparse_bytes = 0;      // of each block; 0 if they are dense
  ByStripe<std::size_t> row_ends{};  // of sparse blocks, in place of `block_rows`

  [[nodiscard]] bool is_sparse() const { return sparse_bytes > 0; }
  // With padding. All blocks of a stripe have the same.
  [[nodiscard]] std::size_t height_of(BlockId block) const { return is_sparse() ? rows_of(block).count : block_rows; }
  [[nodiscard]] std::size_t height_of(std::span<const BlockId> blocks) const;
  [[nodiscard]] std::size_t tallest() const;
  [[nodiscard]] std::size_t bytes_of_block(std::size_t row_bytes) const {
    return is_sparse() ? sparse_bytes : saturating_product({block_rows, row_bytes});
  }

  [[nodiscard]] std::size_t blocks() const { return holder_of.size(); }
  [[nodiscard]] std::size_t stripes() const { return blocks() / code.slots(); }
  [[nodiscard]] std::size_t padded_rows() const { return is_sparse() ? rows : stripes() * code.k * block_rows; }
  [[nodiscard]] StripeId stripe_of(BlockId block) const { return StripeId(block / code.slots()); }
  [[nodiscard]] SlotId slot_of(BlockId block) const { return SlotId(block % code.slots()); }
  [[nodiscard]] bool is_parity(BlockId block) const { return slot_of(block) >= code.k; }

  [[nodiscard]] bool is_held_by(BlockId block, HolderId holder) const {
    return block < blocks() && holder_of[block] == holder;
  }
  [[nodiscard]] BlockId block_at(StripeId stripe, SlotId slot) const {
    return static_cast<BlockId>((stripe * code.slots()) + slot);
  }

  // Data blocks also have an index, in the order of their rows, which is the same in every layout of a matrix.
  // Blocks that are all padding do not count.
  [[nodiscard]] std::size_t data_count() const { return is_sparse() ? row_ends.size() : divide_up(rows, block_rows); }
  [[nodiscard]] std::size_t index_at(std::size_t row) const;
  [[nodiscard]] BlockId data_block(std::size_t index) const {
    return block_at(StripeId(index / code.k), SlotId(index % code.k));
  }
  [[nodiscard]] std::size_t index_of(BlockId data) const { return (stripe_of(data) * code.k) + slot_of(data); }

  // The matrix's rows in a data block, without padding. For parity, those of the stripe's first block.
  [[nodiscard]] RowRange rows_of(BlockId block) const {
    if (is_sparse()) {
      const std::size_t first = stripe_of(block) == 0 ? 0 : row_ends[StripeId(stripe_of(block) - 1)];
      return {first, row_ends[stripe_of(block)] - first};
    }
    const SlotId slot = is_parity(block) ? SlotId() : slot_of(block);
    const std::size_t first = ((stripe_of(block) * code.k) + slot) * block_rows;
    return {.first = first, .count = std::min(block_rows, minus_or_zero(rows, first))};
  }

  // A holder's data blocks in order, then its parity blocks in order.
  [[nodiscard]] std::vector<BlockId> blocks_of(HolderId holder) const;

  // Drops the stripes after the first `rows_kept`, which for sparse blocks must be the end of one.
  void truncate(std::size_t rows_kept);

  [[nodiscard]] bool is_valid() const;
  bool operator==(const Layout&) const = default;
};

// The bytes of one row of a block. Parity may need a wider type than the data, while copies never do.
struct RowBytes {
  std::size_t data = 0;
  std::size_t parity = data;

  [[nodiscard]] std::size_t of_parity(const Code& code) const { return code.k == 1 ? data : parity; }

  // Whether `code` has wide parity, and takes as much room for `blocks` data blocks as copies would.
  [[nodiscard]] bool favours_copies(const Code& code, std::size_t blocks) const {
    const double coded =
        real(divide_up(blocks, code.k)) * ((real(code.k) * real(data)) + (real(code.r) * real(parity)));
    return parity > data && code.r > 0 && coded >= real(blocks * (1 + code.r)) * real(data);
  }
};

// Sparse rows that are to be cut into blocks.
struct SparseRowSizes {
  std::span<const std::size_t> starts;  // of their entries, and one for the end
  Storage storage = Storage::float64;
  std::size_t entries_max = 0;  // of any row, also of later ones

  [[nodiscard]] std::size_t bytes_of(RowRange rows) const;
};

struct LayoutRequest {
  std::size_t rows = 0;
  RowBytes row_bytes;
  std::size_t result_row_bytes = 0;
  std::size_t tolerate = 0;
  std::size_t k_max = Code::data_max;  // from 1 to Code::data_max
  bool is_integer = false;             // as in a Code

  // For a matrix that arrives piece by piece:
  std::size_t stripe_rows_max = SIZE_MAX;  // that the sink can hold at once; at least Code::data_max
  std::size_t rows_max = 0;                // to which it may grow, within the limit on blocks
  bool has_more = false;                   // beyond `rows`
  std::optional<SparseRowSizes> sparse{};  // of `rows` rows at least, in place of `row_bytes`
  Granularity granularity{};

  [[nodiscard]] std::size_t data_bytes() const {
    return sparse ? sparse->bytes_of({0, rows}) : saturating_product({rows, row_bytes.data});
  }
};

struct Shortfall {
  std::size_t bytes = 0;                  // the least further room with which the matrix would fit
  std::optional<std::size_t> tolerate{};  // a lower one with which it would, if the sink has found one
};

// Deals out further stripes until the layout has `rows`, so that all of it follows the claims and fits the rooms.
// Changes nothing if they do not fit. A sparse request has only the sizes of the new rows.
std::optional<Shortfall> grow_layout(Layout& layout, const LayoutRequest& request, std::vector<Offer> offers);

// A pure function of its arguments. Holder i is the agent that made offers[i].
std::variant<Layout, Shortfall> plan_layout(const LayoutRequest& request, std::span<const Offer> offers);

}  // namespace prorata
