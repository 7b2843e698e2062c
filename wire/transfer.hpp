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
  void forget(Block block) { partial_.erase(block); }
  void forget_incomplete() { partial_.clear(); }

 private:
  Cut cut_;
  std::map<Block, std::vector<bool>> partial_;
};

// What is on request from one source. It keeps that within a bound, and asks again for what is lost.
class Requests {
 public:
  static constexpr std::size_t pieces_in_flight = 8;  // of full size

  explicit Requests(Cut cut) : cut_(cut) {}

  // The pieces to ask for next, under `sequence`, of objects that are wanted in this order.
  [[nodiscard]] std::vector<Piece> add(std::span<const Block> wanted, const Assembly& assembly, std::uint64_t sequence);

  void settle(std::span<const Piece> delivered, std::uint64_t sequence);
  void clear();  // takes all of them to be lost

  [[nodiscard]] bool empty() const { return requested_.empty(); }

 private:
  Cut cut_;
  std::map<Piece, std::uint64_t> requested_;  // under which sequence number
  std::size_t requested_bytes_ = 0;
};

// The pulling end of a transfer from one source at a time.
struct Download {
  explicit Download(Cut cut) : assembly(cut), requests(cut) {}

  [[nodiscard]] std::vector<Piece> request(std::span<const Block> wanted, std::uint64_t sequence) {
    return requests.add(wanted, assembly, sequence);
  }

  void accept(const Pieces& delivery, const Bytes& payload, const Assembly::Place& place,
              const Assembly::Completed& completed) {
    assembly.accept(delivery.pieces, payload, place, completed);
    requests.settle(delivery.pieces, delivery.sequence);
  }

  Assembly assembly;
  Requests requests;
};

}  // namespace prorata
