#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "wire/messages.hpp"

// Moves objects of any size, such as blocks, results and X, in messages of a bounded size.
namespace prorata {

inline constexpr std::size_t piece_bytes_max = mebibyte;

// The list of wanted objects for a Content that has only one, such as X.
inline constexpr std::array<ObjectId, 1> single_object{0};

struct ByteRange {
  std::size_t offset = 0;
  std::size_t size = 0;
};

// Consecutive pieces that fit one message.
struct PieceGroup {
  std::vector<Piece> pieces;
  std::size_t bytes = 0;
};

// How the objects of one transfer are cut into pieces.
struct Chunking {
  std::size_t piece_bytes = piece_bytes_max;
  std::size_t object_bytes = 0;
  std::size_t parity_bytes = object_bytes;  // of the objects that are parity blocks by `code`; never fewer
  Code code{};
  std::vector<std::size_t> by_stripe{};  // if the objects differ from stripe to stripe; then `object_bytes` is the most

  static Chunking of_blocks(std::size_t piece_bytes, const BlockFormats& formats) {
    return {piece_bytes, formats.data.bytes(), formats.parity.bytes(), formats.code};
  }

  static Chunking of_results(std::size_t piece_bytes, const Layout& layout, std::size_t row_bytes);

  [[nodiscard]] std::size_t size_of(ObjectId object) const {
    if (object / code.slots() < by_stripe.size()) return by_stripe[object / code.slots()];
    return object % code.slots() < code.k ? object_bytes : parity_bytes;
  }
  [[nodiscard]] std::size_t count(ObjectId object) const { return divide_up(size_of(object), piece_bytes); }
  [[nodiscard]] ByteRange range(Piece piece) const;  // throws Malformed if there is no such piece
  [[nodiscard]] std::vector<PieceGroup> pack(std::span<const Piece> pieces) const;
};

inline Pieces answer_to(const Pull& pull, std::vector<Piece> pieces = {},
                        Pieces::State state = Pieces::State::delivered) {
  return {
      .job = pull.job, .content = pull.content, .sequence = pull.sequence, .pieces = std::move(pieces), .state = state};
}

// Puts objects together from pieces that come in any order and any number of times.
class Reassembly {
 public:
  // With `strips`, the only object is an X that is to be kept in that order.
  explicit Reassembly(Chunking chunking, std::optional<Strips> strips = {})
      : chunking_(std::move(chunking)), strips_(strips) {}

  // Gives the destination of an object, or empty Bytes to discard the piece. It is called for every piece.
  using Place = std::function<Bytes(ObjectId)>;
  using Completed = std::function<void(ObjectId)>;

  // Throws Malformed, before it writes anything, if the pieces do not match the payload.
  void accept(std::span<const Piece> pieces, const Bytes& payload, const Place& place, const Completed& completed);

  // These go by the order of an object's bytes on the wire.
  void write(std::span<const std::byte> bytes, const Bytes& object, std::size_t offset) const;
  [[nodiscard]] Bytes read(const Bytes& object, ByteRange range) const;

  [[nodiscard]] const Chunking& chunking() const { return chunking_; }
  [[nodiscard]] bool has(Piece piece) const;  // of an object that is still incomplete
  void forget(ObjectId object) { partial_.erase(object); }
  void forget_incomplete() { partial_.clear(); }

 private:
  Chunking chunking_;
  std::optional<Strips> strips_;
  std::map<ObjectId, std::vector<bool>> partial_;
};

// Tracks the pieces that were pulled from one peer and have not arrived, to bound their bytes and detect losses.
class PullWindow {
 public:
  static constexpr std::size_t pieces_in_flight = 8;  // of full size

  // Chooses the next pieces of the `wanted` objects, in order, and records them as pulled under `sequence`.
  [[nodiscard]] std::vector<Piece> add(std::span<const ObjectId> wanted, const Reassembly& reassembly,
                                       std::uint64_t sequence);

  void settle(const Pieces& answer);
  void clear() { pulled_.clear(); }  // treats all outstanding pieces as lost

  [[nodiscard]] bool empty() const { return pulled_.empty(); }
  [[nodiscard]] bool is_full() const { return is_full_; }  // whether add() had to leave out wanted pieces

 private:
  std::map<Piece, std::uint64_t> pulled_;  // under which sequence number
  bool is_full_ = false;
};

}  // namespace prorata
