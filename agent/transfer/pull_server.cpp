#include "agent/transfer/pull_server.hpp"

#include <algorithm>
#include <set>

#include "wire/codec.hpp"

namespace prorata {
namespace {

Give answer_to(const Ask& ask, std::vector<Piece> pieces = {}) {
  return {.job = ask.job, .stock = ask.stock, .sequence = ask.sequence, .pieces = std::move(pieces)};
}

void give_piece(const Ask& ask, const std::string& to, const Chunking& chunking, Piece piece, const Bytes& object,
                Outbox& outbox) {
  const Extent extent = chunking.extent(piece);
  outbox.send_to_member(to, answer_to(ask, {piece}), object.slice(extent.offset, extent.size));
}

}  // namespace

void give_blocks(const Ask& ask, const std::string& to, Shard* shard, Outbox& outbox) {
  if (shard == nullptr) {
    say_lacking(ask, ask.pieces, to, outbox);
    return;
  }
  if (ask.pieces.empty()) outbox.send_to_member(to, answer_to(ask));
  const Chunking chunking{.piece_bytes = ask.piece_bytes, .block_bytes = shard->block_bytes()};
  for (const Piece& piece : ask.pieces) {
    if (piece.index == 0 ? shard->verify(piece.block) : shard->has(piece.block)) {
      give_piece(ask, to, chunking, piece, shard->block(piece.block), outbox);
      continue;
    }
    Give answer = answer_to(ask, {piece});
    answer.lacks = answer.is_damage = true;
    outbox.send_to_member(to, std::move(answer));
  }
}

void say_lacking(const Ask& ask, std::vector<Piece> pieces, const std::string& to, Outbox& outbox) {
  Give answer = answer_to(ask, std::move(pieces));
  answer.lacks = true;
  outbox.send_to_member(to, std::move(answer));
}

void PendingPulls::add(const std::string& from, const Ask& ask) {
  require(ask.piece_bytes == chunking_.piece_bytes, "pieces of the job's size");
  for (const Piece& piece : ask.pieces) static_cast<void>(chunking_.extent(piece));
  if (held_.size() < held_max) held_.push_back({.from = from, .ask = ask});
}

void PendingPulls::serve(const std::function<Bytes(Piece)>& object_with, Outbox& outbox) {
  std::set<std::string> waiting;
  for (Held& held : held_) {
    std::vector<Piece>& pieces = held.ask.pieces;
    if (pieces.empty()) {
      if (waiting.contains(held.from)) held.ask.sequence = 0;  // a sign of life, which says nothing of losses
      outbox.send_to_member(held.from, answer_to(held.ask));
    }
    while (!pieces.empty() && !waiting.contains(held.from)) {
      if (const Bytes object = object_with(pieces.front()); object.empty()) {
        waiting.insert(held.from);
      } else {
        give_piece(held.ask, held.from, chunking_, pieces.front(), object, outbox);
        pieces.erase(pieces.begin());
      }
    }
  }
  std::erase_if(held_, [](const Held& held) { return held.ask.pieces.empty(); });
}

void PendingPulls::refuse(const std::function<bool(BlockId)>& is_lacking, Outbox& outbox) {
  for (auto& [from, ask] : held_) {
    const auto lacking =
        std::ranges::stable_partition(ask.pieces, [&](const Piece& piece) { return !is_lacking(piece.block); });
    if (lacking.empty()) continue;
    Ask out_of_turn = ask;
    out_of_turn.sequence = 0;
    say_lacking(out_of_turn, {lacking.begin(), lacking.end()}, from, outbox);
    ask.pieces.erase(lacking.begin(), lacking.end());
  }
}

bool PendingPulls::wants(BlockId block) const {
  return std::ranges::any_of(
      held_, [&](const Held& held) { return std::ranges::count(held.ask.pieces, block, &Piece::block) > 0; });
}

}  // namespace prorata
