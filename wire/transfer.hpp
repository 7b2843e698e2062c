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
struct Cut {
  std::size_t piece_bytes = piece_bytes_max;
  std::size_t block_bytes = 0;
  std::size_t attachment_bytes = 0;

  [[nodiscard]] std::size_t size_of(Block block) const { return block == attachment ? attachment_bytes : block_bytes; }
  [[nodiscard]] std::size_t count(Block block) const { return divide_up(size_of(block), piece_bytes); }
  [[nodiscard]] Extent extent(Piece piece) const;  // throws Malformed if there is no such piece
  [[nodiscard]] std::vector<Piece> pieces_of(std::span<const Block> blocks) const;
};

// For a manifest on its way to a sink. Small pieces show soon that a holder is answering, even on a slow link.
inline Cut cut_of_manifest(std::size_t bytes) { return {.piece_bytes = 32 * kibibyte, .attachment_bytes = bytes}; }

// Consecutive pieces that fit one message. A piece of an attachment travels alone, as it may be of any length.
struct Parcel {
  std::vector<Piece> pieces;
  std::size_t bytes = 0;
};
std::vector<Parcel> pack(const Cut& cut, std::span<const Piece> pieces);

// Puts objects together from pieces that come in any order and any number of times.
class Assembly {
 public:
  explicit Assembly(Cut cut) : cut_(cut) {}

  // Where an object belongs, or nothing to discard its piece. It is asked again for every piece.
  using Place = std::function<Bytes(Block)>;
  using Completed = std::function<void(Block)>;

  // Throws Malformed, before it writes anything, if the pieces do not match the payload.
  void accept(std::span<const Piece> pieces, const Bytes& payload, const Place& place, const Completed& completed);

  [[nodiscard]] bool has(Piece piece) const;  // of an object that is still incomplete
  void forget_incomplete() { partial_.clear(); }

 private:
  Cut cut_;
  std::map<Block, std::vector<bool>> partial_;
};

// The pulling end of a transfer. It keeps a bounded number of bytes on request, and asks again for what is lost.
class Download {
 public:
  static constexpr std::size_t pieces_in_flight = 8;  // of full size

  explicit Download(Cut cut) : cut_(cut), assembly_(cut) {}

  // The pieces to ask for next, under `sequence`, of objects that are wanted in this order.
  [[nodiscard]] std::vector<Piece> request(std::span<const Block> wanted, std::uint64_t sequence);

  void accept(const Pieces& delivery, const Bytes& payload, const Assembly::Place& place,
              const Assembly::Completed& completed);

  // For a change of source: takes all that is on request to be lost.
  void give_up_requests();

 private:
  Cut cut_;
  Assembly assembly_;
  std::map<Piece, std::uint64_t> requested_;  // under which sequence number
  std::size_t requested_bytes_ = 0;
};

}  // namespace prorata
