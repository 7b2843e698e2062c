#include "wire/transfer.hpp"

#include <algorithm>
#include <utility>

#include "wire/codec.hpp"

namespace prorata {

Extent Chunking::extent(Piece piece) const {
  require(piece.index < count(piece.block), "a piece within its object");
  const std::size_t offset = piece.index * piece_bytes;
  return {.offset = offset, .size = std::min(piece_bytes, size_of(piece.block) - offset)};
}

std::vector<Piece> Chunking::pieces_of(std::span<const BlockId> blocks) const {
  std::vector<Piece> pieces;
  for (const BlockId block : blocks) {
    for (std::uint32_t index = 0; index < count(block); ++index) pieces.push_back({.block = block, .index = index});
  }
  return pieces;
}

std::vector<PieceGroup> pack(const Chunking& chunking, std::span<const Piece> pieces) {
  std::vector<PieceGroup> groups;
  for (const Piece& piece : pieces) {
    const std::size_t size = chunking.extent(piece).size;
    const bool joins_last = !groups.empty() && groups.back().bytes + size <= chunking.piece_bytes &&
                            piece.block != attachment && groups.back().pieces.back().block != attachment;
    if (!joins_last) groups.emplace_back();
    groups.back().pieces.push_back(piece);
    groups.back().bytes += size;
  }
  return groups;
}

void Reassembly::accept(std::span<const Piece> pieces, const Bytes& payload, const Place& place,
                        const Completed& completed) {
  std::size_t total = 0;
  for (const Piece& piece : pieces) total += chunking_.extent(piece).size;
  require(total == payload.size(), "a payload of the pieces' size");

  const std::byte* next = payload.data();
  for (const Piece& piece : pieces) {
    const Extent extent = chunking_.extent(piece);
    const std::byte* from = std::exchange(next, next + extent.size);
    const Bytes object = place(piece.block);
    if (object.empty() || has(piece)) continue;
    std::copy_n(from, extent.size, object.slice(extent.offset, extent.size).data());
    if (chunking_.count(piece.block) > 1) {
      std::vector<bool>& held = partial_.try_emplace(piece.block, chunking_.count(piece.block)).first->second;
      held[piece.index] = true;
      if (!held.back() || std::ranges::find(held, false) != held.end()) continue;
      partial_.erase(piece.block);
    }
    completed(piece.block);
  }
}

bool Reassembly::has(Piece piece) const {
  const auto found = partial_.find(piece.block);
  return found != partial_.end() && found->second[piece.index];
}

std::vector<Piece> Requests::add(std::span<const BlockId> wanted, const Reassembly& reassembly,
                                 std::uint64_t sequence) {
  const std::size_t window = pieces_in_flight * chunking_.piece_bytes;
  std::vector<Piece> pieces;
  if (requested_bytes_ > window / 2) return pieces;  // fewer and larger pulls
  for (const BlockId block : wanted) {
    for (Piece piece{.block = block, .index = 0}; piece.index < chunking_.count(block); ++piece.index) {
      if (requested_bytes_ >= window) return pieces;
      if (reassembly.has(piece) || !requested_.try_emplace(piece, sequence).second) continue;
      requested_bytes_ += chunking_.extent(piece).size;
      pieces.push_back(piece);
    }
  }
  return pieces;
}

void Requests::settle(std::span<const Piece> delivered, std::uint64_t sequence) {
  for (const Piece& piece : delivered) requested_.erase(piece);
  std::erase_if(requested_, [&](const auto& request) { return request.second < sequence; });
  requested_bytes_ = 0;
  for (const auto& [piece, under] : requested_) requested_bytes_ += chunking_.extent(piece).size;
}

void Requests::clear() {
  requested_.clear();
  requested_bytes_ = 0;
}

}  // namespace prorata
