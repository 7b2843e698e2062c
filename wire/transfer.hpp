#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "wire/messages.hpp"

// Moves objects of any size (blocks, results, attachments) in messages of a bounded size.
namespace prorata {

inline constexpr std::size_t piece_bytes_max = mebibyte;

struct Extent {
  std::size_t offset = 0;
  std::size_t size = 0;
};

// The pieces that the objects of one job are cut into.
struct Chunking {
  std::size_t piece_bytes = piece_bytes_max;
  std::size_t block_bytes = 0;
  std::size_t attachment_bytes = 0;

  [[nodiscard]] std::size_t size_of(BlockId block) const {
    return block == attachment ? attachment_bytes : block_bytes;
  }
  [[nodiscard]] std::size_t count(BlockId block) const { return divide_up(size_of(block), piece_bytes); }
  [[nodiscard]] Extent extent(Piece piece) const;  // throws Malformed if there is no such piece
  [[nodiscard]] std::vector<Piece> pieces_of(std::span<const BlockId> blocks) const;
};

// For a manifest on its way to a sink. Small pieces show soon that a holder is answering, even on a slow link.
inline Chunking cut_of_manifest(std::size_t bytes) { return {.piece_bytes = 32 * kibibyte, .attachment_bytes = bytes}; }

// Consecutive pieces that fit one message. A piece of an attachment travels alone, as it may be of any length.
struct PieceGroup {
  std::vector<Piece> pieces;
  std::size_t bytes = 0;
};
std::vector<PieceGroup> pack(const Chunking& chunking, std::span<const Piece> pieces);

// Puts objects together from pieces that come in any order and any number of times.
class Reassembly {
 public:
  explicit Reassembly(Chunking chunking) : chunking_(chunking) {}

  // Where an object belongs, or nothing to discard its piece. It is asked again for every piece.
  using Place = std::function<Bytes(BlockId)>;
  using Completed = std::function<void(BlockId)>;

  // Throws Malformed, before it writes anything, if the pieces do not match the payload.
  void accept(std::span<const Piece> pieces, const Bytes& payload, const Place& place, const Completed& completed);

  [[nodiscard]] bool has(Piece piece) const;  // of an object that is still incomplete
  void forget(BlockId block) { partial_.erase(block); }
  void forget_incomplete() { partial_.clear(); }

 private:
  Chunking chunking_;
  std::map<BlockId, std::vector<bool>> partial_;
};

// What is on request from one source. It keeps that within a bound, and asks again for what is lost.
class Requests {
 public:
  static constexpr std::size_t pieces_in_flight = 8;  // of full size

  explicit Requests(Chunking chunking) : chunking_(chunking) {}

  // The pieces to ask for next, under `sequence`, of objects that are wanted in this order.
  [[nodiscard]] std::vector<Piece> add(std::span<const BlockId> wanted, const Reassembly& reassembly,
                                       std::uint64_t sequence);

  void settle(std::span<const Piece> delivered, std::uint64_t sequence);
  void clear();  // takes all of them to be lost

  [[nodiscard]] bool empty() const { return requested_.empty(); }

 private:
  Chunking chunking_;
  std::map<Piece, std::uint64_t> requested_;  // under which sequence number
  std::size_t requested_bytes_ = 0;
};

// The pulling end of a transfer from one source at a time.
struct Download {
  explicit Download(Chunking chunking) : reassembly(chunking), requests(chunking) {}

  [[nodiscard]] std::vector<Piece> request(std::span<const BlockId> wanted, std::uint64_t sequence) {
    return requests.add(wanted, reassembly, sequence);
  }

  void accept(const Pieces& delivery, const Bytes& payload, const Reassembly::Place& place,
              const Reassembly::Completed& completed) {
    reassembly.accept(delivery.pieces, payload, place, completed);
    requests.settle(delivery.pieces, delivery.sequence);
  }

  Reassembly reassembly;
  Requests requests;
};

}  // namespace prorata
