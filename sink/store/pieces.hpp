#pragma once

#include <optional>
#include <string>

#include "sink/runtime/session.hpp"

namespace prorata {

// Asks the user's code for the pieces of a put or an append, and gives each a name.
class PieceSource {
 public:
  PieceSource(Session& session, NextPiece next) : session_(session), next_(std::move(next)) {}

  Task<std::optional<MatrixPiece>> next();

 private:
  Session& session_;
  NextPiece next_;
  std::size_t count_ = 0;
};

// The type in which a view is stored by default: its own if it has one, and otherwise that of its products.
Storage default_storage(const MatrixView& view, Precision precision);

// What the pieces of one matrix must have in common.
struct PieceForm {
  std::string model;  // for messages: what has this form, with its shape and type
  int axis = 0;
  std::size_t width = 0;  // across the axis
  bool is_complex = false;
  std::optional<Storage> type{};  // of all pieces, unless they are converted by value
  Precision precision = Precision::float64;

  // Throws InputError, with both shapes, unless the piece fits.
  void require_of(const MatrixPiece& piece) const;
};

std::string describe(const MatrixPiece& piece, int axis);  // "a.npy is 100 x 20 int8"

}  // namespace prorata
