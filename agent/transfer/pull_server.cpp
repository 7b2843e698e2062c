#include "agent/transfer/pull_server.hpp"

#include <algorithm>
#include <set>

#include "wire/codec.hpp"

namespace prorata {
namespace {

void serve_piece(const Pull& pull, const Recipient& to, Piece piece, const Bytes& object, Outbox& outbox) {
  const ByteRange range = Chunking{pull.piece_bytes, object.size()}.range(piece);
  outbox.send(to, answer_to(pull, {piece}), object.slice(range.offset, range.size));
}

}  // namespace

void serve_blocks(const Pull& pull, const Recipient& to, Shard& shard, Outbox& outbox) {
  if (pull.pieces.empty()) outbox.send(to, answer_to(pull));
  for (const Piece& piece : pull.pieces) {
    const BlockId block(piece.object);
    if (piece.index == 0 ? shard.verify(block) : shard.has(block)) {
      serve_piece(pull, to, piece, shard.block(block), outbox);
    } else {
      outbox.send(to, answer_to(pull, {piece}, Pieces::State::damaged));
    }
  }
}

void serve_entries(const Read& read, const Recipient& to, Shard* shard, Outbox& outbox) {
  Pieces answer{.job = read.request, .content = Content::stored_entries, .sequence = read.sequence, .pieces = {}};
  Bytes entries;
  if (shard == nullptr) {
    answer.state = Pieces::State::lacking;
  } else if (!read.rows.empty()) {
    const ShardShape& shape = shard->shape();
    require(shape.layout.is_held_by(read.block, shape.holder), "a read of one of its blocks");
    const BlockFormat format = shape.format_of(read.block);
    require(read.rows.back().end() <= format.rows && read.columns.back().end() <= format.columns &&
                (format.is_sparse() ||
                 count_in(read.rows) * count_in(read.columns) <= piece_bytes_max / size_of(format.storage)),
            "a small read within one of its blocks");
    if (shard->verify_for(read.request, read.block)) {
      entries = format.kind().select(format, shard->block(read.block), read.rows, read.columns);
    } else {
      answer.state = Pieces::State::damaged;
    }
  }
  outbox.send(to, std::move(answer), entries);
}

void serve_object(const Pull& pull, const Recipient& to, const Bytes& object, Outbox& outbox) {
  if (pull.pieces.empty()) outbox.send(to, answer_to(pull));
  for (const Piece& piece : pull.pieces) serve_piece(pull, to, piece, object, outbox);
}

void PendingPulls::add(const Recipient& from, const Pull& pull) {
  require(pull.piece_bytes == chunking_.piece_bytes, "pieces of the job's size");
  for (const Piece& piece : pull.pieces) static_cast<void>(chunking_.range(piece));
  if (pending_.size() < pending_max) pending_.emplace_back(from, pull);
}

void PendingPulls::serve(const std::function<Bytes(Piece)>& bytes_of, Outbox& outbox) {
  std::set<Recipient> waiting;
  for (auto& [from, pull] : pending_) {
    if (pull.pieces.empty()) {
      if (waiting.contains(from)) pull.sequence = 0;  // 0, or the peer would count its pending pieces as lost
      outbox.send(from, answer_to(pull));
    }
    while (!pull.pieces.empty() && !waiting.contains(from)) {
      if (const Bytes piece = bytes_of(pull.pieces.front()); piece.empty()) {
        waiting.insert(from);
      } else {
        outbox.send(from, answer_to(pull, {pull.pieces.front()}), piece);
        pull.pieces.erase(pull.pieces.begin());
      }
    }
  }
  std::erase_if(pending_, [](const auto& pending) { return pending.second.pieces.empty(); });
}

void PendingPulls::refuse(const std::function<bool(ObjectId)>& is_lacking, Outbox& outbox) {
  for (auto& [from, pull] : pending_) {
    const auto lacking =
        std::ranges::stable_partition(pull.pieces, [&](const Piece& piece) { return !is_lacking(piece.object); });
    if (lacking.empty()) continue;
    Pieces answer = answer_to(pull, {lacking.begin(), lacking.end()}, Pieces::State::lacking);
    answer.sequence = 0;
    outbox.send(from, std::move(answer));
    pull.pieces.erase(lacking.begin(), lacking.end());
  }
}

bool PendingPulls::wants(ObjectId object) const {
  return std::ranges::any_of(pending_, [&](const auto& pending) {
    return std::ranges::count(pending.second.pieces, object, &Piece::object) > 0;
  });
}

}  // namespace prorata
