#include "agent/peers/tap.hpp"

#include <algorithm>

namespace prorata {

void Tap::ask(std::span<const Block> wanted, const Assembly& assembly, Instant now, Outbox& outbox) {
  constexpr Duration period = 100ms;  // of empty questions, whose answers show what was lost
  if (requests_.empty()) heard_at_ = now;
  Ask question = form_;
  question.pieces = requests_.add(wanted, assembly, outbox.last_sequence + 1);
  if (question.pieces.empty() && now < wake_at()) return;
  question.sequence = ++outbox.last_sequence;
  ask_again_at_ = now + period;
  outbox.send_to_member(peer_, std::move(question));
}

void Tap::note(const Give& give, Instant now) {
  heard_at_ = now;
  requests_.settle(give.pieces, give.sequence);
  if (give.lacks) requests_.clear();
}

void give(const Ask& ask, const std::string& to, const std::function<Bytes(Block)>& object_of, Outbox& outbox) {
  Give answer{.job = ask.job, .stock = ask.stock, .sequence = ask.sequence, .pieces = {}};
  answer.lacks = std::ranges::any_of(ask.pieces, [&](const Piece& piece) { return object_of(piece.block).empty(); });
  if (answer.lacks || ask.pieces.empty()) {
    outbox.send_to_member(to, answer);
    return;
  }
  for (const Piece& piece : ask.pieces) {
    const Bytes object = object_of(piece.block);
    const Extent extent = Cut{ask.piece_bytes, object.size(), object.size()}.extent(piece);
    answer.pieces = {piece};
    outbox.send_to_member(to, answer, object.slice(extent.offset, extent.size));
  }
}

}  // namespace prorata
