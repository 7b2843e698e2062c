#include "compute/placement/layout.hpp"

#include <numeric>

#include "base/invariant.hpp"
#include "base/limits.hpp"
#include "compute/placement/dealing.hpp"

namespace prorata {
namespace {

constexpr std::size_t blocks_per_agent = 48;
constexpr std::size_t block_bytes_max = 16 * mebibyte;
constexpr std::size_t blocks_per_room_min = 16;  // so that rounding wastes little of a small room

std::size_t block_rows_for(const LayoutRequest& request, std::span<const Offer> offers, const Code& code) {
  std::size_t bytes_max = block_bytes_max;
  // A nearly full agent is ignored here, or it would force small blocks on all the others.
  const std::size_t negligible =
      saturating_product({request.rows, request.row_bytes.data}) / (blocks_per_room_min * offers.size());
  for (const Offer& offer : offers) {
    if (offer.room > negligible) bytes_max = std::min(bytes_max, offer.room / blocks_per_room_min);
  }
  const std::size_t ceiling = request.stripe_rows_max / code.k;
  const std::size_t least =
      std::min(ceiling, divide_up(std::max(request.rows, request.rows_max), (limits::blocks / code.slots()) * code.k));
  const std::size_t most =
      std::max(least, std::min({divide_up(request.rows, blocks_per_agent * offers.size()), ceiling,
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
  const std::size_t block_bytes = saturating_product({layout.block_rows, row_bytes.data});
  const std::size_t parity_bytes = saturating_product({layout.block_rows, row_bytes.of_parity(code)});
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

}  // namespace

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
  if (blocks() != divide_up(rows, block_rows * code.k) * code.slots()) return false;
  std::vector<std::size_t> last_stripe(holders, stripes());
  for (BlockId block = 0; block < blocks(); ++block) {
    const HolderId holder = holder_of[block];
    if (holder >= holders || last_stripe[holder] == stripe_of(block)) return false;
    last_stripe[holder] = stripe_of(block);
  }
  return true;
}

std::optional<Shortfall> grow_layout(Layout& layout, std::size_t rows, RowBytes row_bytes, std::vector<Offer> offers) {
  const std::size_t stripes = divide_up(rows, layout.block_rows * layout.code.k);
  // Each holder claims what it lacks of its share of all the data, or rounding would favour the same ones every time.
  double total = 0;
  for (const Offer& offer : offers) total += offer.claim;
  for (Offer& offer : offers) offer.claim *= real(stripes * layout.code.k) / total;
  for (BlockId block = 0; block < layout.blocks(); ++block) {
    Offer& offer = offers[layout.holder_of[block]];
    const bool is_parity = layout.is_parity(block);
    offer.room =
        minus_or_zero(offer.room, layout.block_rows * (is_parity ? row_bytes.of_parity(layout.code) : row_bytes.data));
    if (!is_parity && offer.claim > 0) offer.claim = std::max(offer.claim - 1, 1e-3);
  }
  std::optional<Shortfall> missing;
  if (stripes > layout.stripes()) missing = add_stripes(layout, stripes - layout.stripes(), row_bytes, offers);
  if (!missing) layout.rows = std::max(layout.rows, rows);
  return missing;
}

std::variant<Layout, Shortfall> plan_layout(const LayoutRequest& request, std::span<const Offer> offers) {
  invariant(request.rows > 0 && request.row_bytes.data > 0 && request.tolerate <= Code::parity_max);
  invariant(std::ranges::any_of(offers, [](const Offer& offer) { return offer.claim > 0; }));
  const std::size_t r = std::min(request.tolerate, offers.size() - 1);
  const std::size_t k_max = std::min({request.k_max, offers.size() - r, request.rows});

  Shortfall shortfall{.bytes = SIZE_MAX};
  for (const std::size_t k : widths_to_try(offers, r, k_max)) {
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
