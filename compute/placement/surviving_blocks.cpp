#include "compute/placement/surviving_blocks.hpp"

#include <algorithm>

namespace prorata {
namespace {

std::vector<SlotId> slots_held(const SurvivingBlocks& surviving, StripeId stripe) {
  std::vector<SlotId> slots;
  for (SlotId slot = 0; slot < surviving.layout.code.slots(); ++slot) {
    if (surviving.held[surviving.layout.block_at(stripe, slot)]) slots.push_back(slot);
  }
  return slots;
}

}  // namespace

int SurvivingBlocks::can_lose() const {
  std::size_t fewest = layout.code.slots();
  for (StripeId stripe = 0; stripe < layout.stripes(); ++stripe)
    fewest = std::min(fewest, slots_held(*this, stripe).size());
  return static_cast<int>(fewest) - static_cast<int>(layout.code.k);
}

void SurvivingBlocks::lose(HolderId holder) {
  for (const BlockId block : layout.blocks_of(holder)) held[block] = false;
}

std::optional<std::vector<Term>> SurvivingBlocks::terms_of(std::size_t index, std::optional<HolderId> near) const {
  std::vector<Term> terms;
  if (index >= layout.data_count()) return terms;
  const BlockId block = layout.data_block(index);
  const StripeId stripe = layout.stripe_of(block);
  std::vector<SlotId> slots = slots_held(*this, stripe);
  for (const SlotId slot : slots) {
    const BlockId copy = layout.block_at(stripe, slot);
    if (layout.code.k == 1 && layout.holder_of[copy] == near) return std::vector{Term{copy}};
  }
  if (held[block]) return std::vector{Term{block}};
  if (slots.size() < layout.code.k) return std::nullopt;
  slots.resize(layout.code.k);
  for (const DecodingRow& decoding : decoding_rows(layout.code, slots)) {
    for (std::size_t i = 0; decoding.slot == layout.slot_of(block) && i < slots.size(); ++i)
      terms.push_back({.block = layout.block_at(stripe, slots[i]), .weight = decoding.weights[i]});
  }
  return terms;
}

std::size_t SurvivingBlocks::data_lost() const {
  std::size_t lost = 0;
  for (std::size_t index = 0; index < layout.data_count(); ++index) lost += held[layout.data_block(index)] ? 0U : 1U;
  return lost;
}

double SurvivingBlocks::rebuilding_noise() const {
  double worst = 0;
  for (StripeId stripe = 0; layout.code.k > 1 && stripe < layout.stripes(); ++stripe) {
    std::vector<SlotId> slots = slots_held(*this, stripe);
    slots.resize(layout.code.k);
    for (const DecodingRow& decoding : decoding_rows(layout.code, slots))
      worst = std::max(worst, decoding.amplification);
  }
  return worst;
}

std::optional<BlockId> SurvivingBlocks::twin_of(const Layout& other, BlockId block) const {
  if (!other.is_parity(block)) {
    const BlockId twin = layout.data_block(other.index_of(block));
    return twin < layout.blocks() && held[twin] ? std::optional(twin) : std::nullopt;
  }
  if (other.code != layout.code || !held[block]) return std::nullopt;
  // Parity that took no part in a rebuild is off by that rebuild's error, which the next rebuild would amplify again.
  const bool is_stale = layout.code.k > 1 && layout.code.r > 1 &&
                        slots_held(*this, layout.stripe_of(block)).at(layout.code.k - 1) >= layout.code.k;
  return is_stale ? std::nullopt : std::optional(block);
}

}  // namespace prorata
