#include "compute/coding/decoder.hpp"

#include <algorithm>

#include "base/invariant.hpp"
#include "compute/blocks/block_sum.hpp"

namespace prorata {
namespace {

// Erasing an innocent holder changes the weight of an error, and can by chance bring a small error under the threshold.
// With three independent checksums, chance does not shrink an error by this factor.
constexpr double excess_beyond_chance = 1000;

// A discrepancy that rounding could explain is blamed on a holder only if erasing the holder shrinks it by this factor.
constexpr double telling_improvement = 100;

}  // namespace

Decoder::Decoder(const Layout& layout, const ChecksumWeights& weights, Expectation expectation)
    : layout_(layout),
      weights_(weights),
      expectation_(std::move(expectation)),
      product_(allocate_matrix(expectation_.precision, layout.padded_rows(), expectation_.columns())),
      received_(product_),
      parity_(layout.blocks()),
      arrived_(layout.blocks()),
      slots_(layout.stripes()),
      check_(expectation_) {}

bool Decoder::wants(BlockId block) const {
  return !arrived_[block] && (is_auditing() || slots_[layout_.stripe_of(block)].size() < layout_.code.k);
}

Bytes Decoder::place_for(BlockId block) {
  if (!layout_.is_parity(block)) return rows_for(received_, block);
  if (parity_[block].empty()) parity_[block] = Bytes::allocate(layout_.height_of(block) * row_bytes());
  return parity_[block];
}

void Decoder::accept(BlockId block) {
  invariant(wants(block));
  arrived_[block] = true;
  const StripeId stripe = layout_.stripe_of(block);
  slots_[stripe].push_back(layout_.slot_of(block));
  if (slots_[stripe].size() != layout_.code.k) return;
  decode(stripe, slots_[stripe]);
  ++decoded_stripes_;
}

std::vector<RowRange> Decoder::decoded_rows() const {
  std::vector<RowRange> ranges;
  for (BlockId block = 0; block < layout_.blocks(); ++block) {
    if (layout_.is_parity(block) || slots_[layout_.stripe_of(block)].size() < layout_.code.k) continue;
    if (layout_.rows_of(block).count > 0) ranges.push_back(layout_.rows_of(block));
  }
  return ranges;
}

std::size_t Decoder::blocks_in_use() const {
  std::size_t blocks = 0;
  for (const std::vector<SlotId>& slots : slots_) blocks += std::min(slots.size(), layout_.code.k);
  return blocks;
}

void Decoder::begin_audit() {
  invariant(is_complete());
  received_ = allocate_matrix(product_.precision, product_.rows, product_.columns);
  std::ranges::copy(bytes_of(product_).span(), bytes_of(received_).data());
}

Decoder::Verdict Decoder::conclude_audit() {
  const Excess first = excess();
  std::vector<std::pair<double, HolderId>> passing;  // Excess::over_usual without a holder, and that holder
  bool tried_all = true;
  for (HolderId holder = 0; holder < layout_.holders; ++holder) {
    const std::optional<Excess> without = decode_without(holder);
    tried_all = tried_all && without.has_value();
    if (without && without->over_possible <= 1) passing.emplace_back(without->over_usual, holder);
  }
  std::ranges::sort(passing);
  const bool is_wrong = first.over_possible > 1;
  if (passing.empty() || (!is_wrong && passing.front().first > first.over_usual / telling_improvement))
    return {.excess = decode_without(std::nullopt).value_or(first)};

  const auto [lowest, best] = passing.front();
  const bool is_alone = passing.size() == 1 || (lowest <= 1 && passing[1].first > 1);
  const bool is_certain = is_wrong && is_alone && (tried_all || first.over_usual > excess_beyond_chance);
  return {.excess = decode_without(best).value_or(first),
          .is_mended = true,
          .faulty = is_certain ? std::optional(best) : std::nullopt};
}

Matrix Decoder::product() const { return rows_of(product_, {.first = 0, .count = layout_.rows}); }

Bytes Decoder::rows_for(const Matrix& matrix, BlockId data) const {
  return bytes_of(rows_of(matrix, {.first = layout_.rows_of(data).first, .count = layout_.height_of(data)}));
}

void Decoder::decode(StripeId stripe, std::span<const SlotId> at_hand) {
  const std::vector<DecodingRow> decodings = decoding_rows(layout_.code, at_hand);
  for (SlotId slot = 0; slot < layout_.code.k; ++slot) {
    const BlockId block = layout_.block_at(stripe, slot);
    const RowRange rows = layout_.rows_of(block);
    if (rows.count == 0) break;
    const Bytes place = rows_for(product_, block);
    const auto decoding = std::ranges::find(decodings, slot, &DecodingRow::slot);
    if (decoding != decodings.end()) {
      rebuild(stripe, at_hand, *decoding);
      rows_rebuilt_ += rows.count;
      ++blocks_rebuilt_[layout_.holder_of[block]];
    } else if (is_auditing()) {
      std::ranges::copy(place_for(block).span(), place.data());
    }
    rows_decoded_ += rows.count;
    check_.add(weights_.of(rows, weights_buffer_), place.data(),
               decoding == decodings.end() ? 1 : decoding->amplification);
  }
}

void Decoder::rebuild(StripeId stripe, std::span<const SlotId> at_hand, const DecodingRow& decoding) {
  constexpr std::size_t bytes_in_cache = 8 * kibibyte;
  const BlockFormat format = dense_format(product_.precision);
  std::vector<Bytes> sources(at_hand.size());
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = place_for(layout_.block_at(stripe, at_hand[i]));
  const Bytes out = rows_for(product_, layout_.block_at(stripe, decoding.slot));
  for (BlockSum sum; const auto [offset, size] : split({0, out.size()}, bytes_in_cache)) {
    for (std::size_t i = 0; i < sources.size(); ++i)
      sum.add(decoding.weights[i], format, sources[i].span().subspan(offset, size));
    sum.write_to(format, out.span().subspan(offset, size));
  }
}

// Decodes every stripe again from the first k blocks that arrived, skipping `holder`'s. All other blocks stay in use,
// so a wrong block disappears only if it is `holder`'s. Returns nullopt if some stripe lacks k blocks.
std::optional<Excess> Decoder::decode_without(std::optional<HolderId> holder) {
  check_ = Check(expectation_);
  rows_decoded_ = rows_rebuilt_ = 0;
  std::ranges::fill(blocks_rebuilt_, 0);
  for (StripeId stripe = 0; stripe < layout_.stripes(); ++stripe) {
    std::vector<SlotId> at_hand = slots_[stripe];
    std::erase_if(at_hand, [&](SlotId slot) { return layout_.holder_of[layout_.block_at(stripe, slot)] == holder; });
    if (at_hand.size() < layout_.code.k) return std::nullopt;
    decode(stripe, std::span(at_hand).first(layout_.code.k));
  }
  return excess();
}

}  // namespace prorata
