#include "wire/transfer.hpp"

#include <algorithm>
#include <utility>

#include "wire/codec.hpp"

namespace prorata {

Chunking Chunking::of_results(std::size_t piece_bytes, const Layout& layout, std::size_t row_bytes) {
  Chunking chunking{.piece_bytes = piece_bytes, .object_bytes = layout.tallest() * row_bytes, .code = layout.code};
  for (StripeId stripe = 0; layout.is_sparse() && stripe < layout.stripes(); ++stripe)
    chunking.by_stripe.push_back(layout.height_of(layout.block_at(stripe, 0)) * row_bytes);
  return chunking;
}

ByteRange Chunking::range(Piece piece) const {
  require(piece.index < count(piece.object), "a piece within its object");
  const std::size_t offset = piece.index * piece_bytes;
  return {.offset = offset, .size = std::min(piece_bytes, size_of(piece.object) - offset)};
}

std::vector<PieceGroup> Chunking::pack(std::span<const Piece> pieces) const {
  std::vector<PieceGroup> groups;
  for (const Piece& piece : pieces) {
    const std::size_t size = range(piece).size;
    // Parity after narrower data might not be aligned.
    const bool joins = !groups.empty() && groups.back().bytes + size <= piece_bytes &&
                       (!by_stripe.empty() || size_of(groups.back().pieces.back().object) == size_of(piece.object));
    if (!joins) groups.emplace_back();
    groups.back().pieces.push_back(piece);
    groups.back().bytes += size;
  }
  return groups;
}

void Reassembly::accept(std::span<const Piece> pieces, const Bytes& payload, const Place& place,
                        const Completed& completed) {
  std::size_t total = 0;
  for (const Piece& piece : pieces) total += chunking_.range(piece).size;
  require(total == payload.size(), "a payload of the pieces' size");

  const std::byte* next = payload.data();
  for (const Piece& piece : pieces) {
    const ByteRange range = chunking_.range(piece);
    const std::byte* from = std::exchange(next, next + range.size);
    const Bytes object = place(piece.object);
    if (object.empty() || has(piece)) continue;
    write({from, range.size}, object, range.offset);
    if (chunking_.count(piece.object) > 1) {
      std::vector<bool>& held = partial_.try_emplace(piece.object, chunking_.count(piece.object)).first->second;
      held[piece.index] = true;
      if (!held.back() || std::ranges::find(held, false) != held.end()) continue;
      partial_.erase(piece.object);
    }
    completed(piece.object);
  }
}

void Reassembly::write(std::span<const std::byte> bytes, const Bytes& object, std::size_t offset) const {
  const Bytes place = object.slice(offset, bytes.size());
  if (strips_) {
    strips_->pack(bytes, offset, object.data());
  } else {
    std::ranges::copy(bytes, place.data());
  }
}

Bytes Reassembly::read(const Bytes& object, ByteRange range) const {
  if (!strips_) return object.slice(range.offset, range.size);
  Bytes plain = Bytes::allocate(range.size);
  strips_->unpack(object.data(), range.offset, plain.span());
  return plain;
}

bool Reassembly::has(Piece piece) const {
  const auto found = partial_.find(piece.object);
  return found != partial_.end() && found->second[piece.index];
}

std::vector<Piece> PullWindow::add(std::span<const ObjectId> wanted, const Reassembly& reassembly,
                                   std::uint64_t sequence) {
  const Chunking& chunking = reassembly.chunking();
  const std::size_t window = pieces_in_flight * chunking.piece_bytes;
  std::size_t bytes = 0;
  for (const auto& [piece, under] : pulled_) bytes += chunking.range(piece).size;
  std::vector<Piece> pieces;
  if (bytes > window / 2) return pieces;  // wait for half the window to drain, for fewer and larger pulls
  is_full_ = true;
  for (const ObjectId object : wanted) {
    for (Piece piece{.object = object, .index = 0}; piece.index < chunking.count(object); ++piece.index) {
      if (bytes >= window) return pieces;
      if (reassembly.has(piece) || !pulled_.try_emplace(piece, sequence).second) continue;
      bytes += chunking.range(piece).size;
      pieces.push_back(piece);
    }
  }
  is_full_ = false;
  return pieces;
}

void PullWindow::settle(const Pieces& answer) {
  for (const Piece& piece : answer.pieces) pulled_.erase(piece);
  std::erase_if(pulled_, [&](const auto& pulled) { return pulled.second < answer.sequence; });
}

}  // namespace prorata
