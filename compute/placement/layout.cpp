#include "compute/placement/layout.hpp"

#include <numeric>
#include <ranges>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "compute/blocks/sparse.hpp"
#include "compute/placement/dealing.hpp"

namespace prorata {
namespace {

constexpr std::size_t block_bytes_max = 16 * mebibyte;
constexpr std::size_t blocks_per_room_min = 16;  // so that rounding wastes little of a small room

std::size_t largest_block(const LayoutRequest& request, std::span<const Offer> offers) {
  std::size_t bytes_max = block_bytes_max;
  // A nearly full agent is ignored here, or it would force small blocks on all the others.
  const std::size_t negligible = request.data_bytes() / (blocks_per_room_min * offers.size());
  for (const Offer& offer : offers) {
    if (offer.room > negligible) bytes_max = std::min(bytes_max, offer.room / blocks_per_room_min);
  }
  return bytes_max;
}

// A block ends where the next row does not fit, so it must be much larger than a row, or much of it would stay empty.
std::size_t sparse_bytes_for(const LayoutRequest& request, const SparseRowSizes& sizes, std::span<const Offer> offers) {
  constexpr std::size_t longest_rows_min = 16;
  constexpr std::size_t growth_guessed = 8;
  const std::size_t total = request.data_bytes() * (request.has_more ? growth_guessed : 1);
  const std::size_t row_max = SparseBlock::bytes_for(sizes.storage, 1, sizes.entries_max);
  const std::size_t wanted =
      std::min(std::max(total / request.granularity.data_blocks(offers.size()), longest_rows_min * row_max), total);
  const std::size_t least = std::max(row_max, total / (limits::blocks / (2 * (Code::parity_max + 1))));
  const std::size_t bytes = std::max(std::min(wanted, largest_block(request, offers)), least);
  return std::min(divide_up(bytes, SparseBlock::alignment) * SparseBlock::alignment, SparseBlock::bytes_max);
}

// Adds rows to a sparse layout, in blocks that are as full as can be.
void add_sparse_rows(Layout& layout, const SparseRowSizes& sizes, std::size_t rows, std::size_t height_max) {
  for (std::size_t done = 0; done < rows;) {
    const auto heights =
        std::views::iota(std::uint32_t{1}, static_cast<std::uint32_t>(std::min(rows - done, height_max) + 1));
    const auto fits = [&](std::size_t height) { return sizes.bytes_of({done, height}) <= layout.sparse_bytes; };
    invariant(fits(1));
    done += static_cast<std::size_t>(std::ranges::partition_point(heights, fits) - heights.begin());
    layout.row_ends.push_back(layout.rows + done);
  }
  layout.rows += rows;
}

std::size_t block_rows_for(const LayoutRequest& request, std::span<const Offer> offers, const Code& code) {
  const std::size_t bytes_max = largest_block(request, offers);
  const std::size_t ceiling = request.stripe_rows_max / code.k;
  const std::size_t least =
      std::min(ceiling, divide_up(std::max(request.rows, request.rows_max), (limits::blocks / code.slots()) * code.k));
  const std::size_t most =
      std::max(least, std::min({divide_up(request.rows, request.granularity.data_blocks(offers.size())), ceiling,
                                bytes_max / std::max(request.row_bytes.of_parity(code), request.result_row_bytes)}));
  // Padding is computed like any row, so try slightly smaller blocks that need less padding.
  const auto padding = [&](std::size_t rows) {
    return (divide_up(request.rows, rows * code.k) * rows * code.k) - request.rows;
  };
  std::size_t best = most;
  for (std::size_t rows = most; rows >= least && most - rows <= std::min<std::size_t>(most / 8, 64); --rows) {
    if (padding(rows) < padding(best)) best = rows;
  }
  return best;
}

// Changes nothing if the stripes do not fit the rooms.
std::optional<Shortfall> add_stripes(Layout& layout, std::size_t stripes, RowBytes row_bytes,
                                     std::span<const Offer> offers) {
  const Code& code = layout.code;
  const std::size_t block_bytes = layout.bytes_of_block(row_bytes.data);
  const std::size_t parity_bytes = layout.bytes_of_block(row_bytes.of_parity(code));
  std::vector<std::size_t> most;
  for (const Offer& offer : offers) most.push_back(std::min(offer.room / block_bytes, stripes));
  if (const std::size_t missing = minus_or_zero(stripes * code.slots(), std::reduce(most.begin(), most.end())))
    return Shortfall{saturating_product({missing, block_bytes}) +
                     saturating_product({stripes, code.r, parity_bytes - block_bytes})};
  const std::vector<std::size_t> data = apportion(stripes * code.k, offers, most);
  for (std::size_t agent = 0; agent < offers.size(); ++agent)
    most[agent] = std::min(stripes - data[agent], (offers[agent].room - (data[agent] * block_bytes)) / parity_bytes);
  if (const std::size_t unplaced = minus_or_zero(stripes * code.r, std::reduce(most.begin(), most.end())))
    return Shortfall{saturating_product({unplaced, parity_bytes})};
  std::ranges::copy(deal(code, data, apportion(stripes * code.r, offers, most)), std::back_inserter(layout.holder_of));
  return std::nullopt;
}

std::variant<Layout, Shortfall> plan_sparse(const LayoutRequest& request, const SparseRowSizes& sizes,
                                            std::span<const Offer> offers, std::size_t r) {
  Layout layout{.code = {.k = 1, .r = r},
                .holders = offers.size(),
                .holder_of = {},
                .sparse_bytes = sparse_bytes_for(request, sizes, offers)};
  const std::size_t height_max = largest_block(request, offers) / std::max<std::size_t>(request.result_row_bytes, 1);
  add_sparse_rows(layout, sizes, request.rows, std::max<std::size_t>(height_max, 1));
  const std::size_t excess = minus_or_zero(layout.data_count() * layout.code.slots(), limits::blocks);
  if (excess > 0) return Shortfall{excess * layout.sparse_bytes};
  if (const std::optional<Shortfall> missing = add_stripes(layout, layout.data_count(), {}, offers)) return *missing;
  return layout;
}

// Whether each block has some rows, and room for them.
bool has_valid_sparse_blocks(const Layout& layout) {
  if (layout.code.k != 1 || layout.block_rows != 1 || layout.row_ends.empty() || layout.row_ends.back() != layout.rows)
    return false;
  for (std::size_t first = 0; const std::size_t end : layout.row_ends) {
    if (end <= first || end - first > layout.sparse_bytes / SparseBlock::index_bytes) return false;
    first = end;
  }
  return layout.sparse_bytes <= SparseBlock::bytes_max && layout.sparse_bytes % SparseBlock::alignment == 0;
}

}  // namespace

std::size_t SparseRowSizes::bytes_of(RowRange rows) const {
  return SparseBlock::bytes_for(storage, rows.count, starts[rows.end()] - starts[rows.first]);
}

std::size_t Layout::height_of(std::span<const BlockId> blocks) const {
  std::size_t height = 0;
  for (const BlockId block : blocks) height += height_of(block);
  return height;
}

std::size_t Layout::tallest() const {
  std::size_t height = block_rows;
  for (std::size_t first = 0; const std::size_t end : row_ends)
    height = std::max(height, end - std::exchange(first, end));
  return height;
}

std::size_t Layout::index_at(std::size_t row) const {
  return is_sparse() ? static_cast<std::size_t>(std::ranges::upper_bound(row_ends, row) - row_ends.begin())
                     : row / block_rows;
}

void Layout::truncate(std::size_t rows_kept) {
  rows = std::min(rows, rows_kept);
  row_ends.erase(std::ranges::upper_bound(row_ends, rows), row_ends.end());
  holder_of.resize(divide_up(data_count(), code.k) * code.slots());
}

std::vector<BlockId> Layout::blocks_of(HolderId holder) const {
  std::vector<BlockId> held;
  for (BlockId block = 0; block < blocks(); ++block) {
    if (holder_of[block] == holder) held.push_back(block);
  }
  std::ranges::stable_partition(held, [&](BlockId block) { return !is_parity(block); });
  return held;
}

bool Layout::is_valid() const {
  if (code.k < 1 || code.k > Code::data_max || code.r > Code::parity_max) return false;
  if (rows < 1 || rows > limits::dimension || block_rows < 1 || block_rows > rows) return false;
  if (holders > limits::nodes || blocks() > limits::blocks) return false;
  if (is_sparse() ? !has_valid_sparse_blocks(*this) : !row_ends.empty()) return false;
  if (blocks() != divide_up(data_count(), code.k) * code.slots()) return false;
  std::vector<std::size_t> last_stripe(holders, stripes());
  for (BlockId block = 0; block < blocks(); ++block) {
    const HolderId holder = holder_of[block];
    if (holder >= holders || last_stripe[holder] == stripe_of(block)) return false;
    last_stripe[holder] = stripe_of(block);
  }
  return true;
}

std::optional<Shortfall> grow_layout(Layout& layout, const LayoutRequest& request, std::vector<Offer> offers) {
  const RowBytes row_bytes = request.row_bytes;
  Layout grown = layout;
  if (request.sparse) add_sparse_rows(grown, *request.sparse, request.rows - layout.rows, SIZE_MAX);
  grown.rows = std::max(layout.rows, request.rows);
  const std::size_t stripes = divide_up(grown.data_count(), layout.code.k);
  // Each holder claims what it lacks of its share of all the data, or rounding would favour the same ones every time.
  double total = 0;
  for (const Offer& offer : offers) total += offer.claim;
  for (Offer& offer : offers) offer.claim *= real(stripes * layout.code.k) / total;
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    Offer& offer = offers[layout.holder_of[block]];
    const bool is_parity = layout.is_parity(block);
    offer.room =
        minus_or_zero(offer.room, layout.bytes_of_block(is_parity ? row_bytes.of_parity(layout.code) : row_bytes.data));
    if (!is_parity && offer.claim > 0) offer.claim = std::max(offer.claim - 1, 1e-3);
  }
  std::optional<Shortfall> missing;
  if (stripes > layout.stripes()) missing = add_stripes(grown, stripes - layout.stripes(), row_bytes, offers);
  if (!missing) layout = std::move(grown);
  return missing;
}

std::variant<Layout, Shortfall> plan_layout(const LayoutRequest& request, std::span<const Offer> offers) {
  invariant(request.rows > 0 && request.row_bytes.data > 0 && request.tolerate <= Code::parity_max);
  invariant(std::ranges::any_of(offers, [](const Offer& offer) { return offer.claim > 0; }));
  const std::size_t r = std::min(request.tolerate, offers.size() - 1);
  if (request.sparse) return plan_sparse(request, *request.sparse, offers, r);
  const std::size_t k_max = std::min({request.k_max, offers.size() - r, request.rows});

  Shortfall shortfall{.bytes = SIZE_MAX};
  for (const std::size_t k : widths_to_try(largest_shares(offers, request.data_bytes()), r, k_max)) {
    Code code{.k = k, .r = r, .is_integer = request.is_integer};
    if (request.row_bytes.favours_copies(code, divide_up(request.rows, block_rows_for(request, offers, code))))
      code.k = 1;
    Layout layout{.rows = request.rows,
                  .block_rows = block_rows_for(request, offers, code),
                  .code = code,
                  .holders = offers.size(),
                  .holder_of = {}};
    const std::optional<Shortfall> missing =
        add_stripes(layout, divide_up(request.rows, layout.block_rows * code.k), request.row_bytes, offers);
    if (!missing) return layout;
    shortfall.bytes = std::min(shortfall.bytes, missing->bytes);
  }
  return shortfall;
}

}  // namespace prorata
