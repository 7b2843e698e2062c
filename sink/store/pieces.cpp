#include "sink/store/pieces.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/runtime/operands.hpp"

namespace prorata {

Task<std::optional<MatrixPiece>> PieceSource::next() {
  std::optional<MatrixPiece> piece;
  const std::function<void()> ask = [&] { piece = next_(); };
  co_await session_.run_errand(ask);
  ++count_;
  if (piece && piece->name.empty()) piece->name = fmt::format("piece {}", count_);
  if (piece) require_within_limits(piece->values);
  co_return piece;
}

Storage default_storage(const MatrixView& view, Precision precision) {
  return view.storage || view.convert == nullptr ? own_storage(view) : storage_of(precision);
}

void PieceForm::require_of(const MatrixPiece& piece) const {
  const MatrixView& values = piece.values;
  const char* remedy = nullptr;
  if ((axis == 0 ? values.columns : values.rows) != width) {
    remedy =
        axis == 0 ? "groups of rows must have equally many columns" : "groups of columns must have equally many rows";
  } else if (values.is_complex && !is_complex) {
    remedy = "put the matrix with a complex dtype";
  } else if (type && default_storage(values, precision) != type) {
    remedy = "give all pieces one type, or name a storage type to convert them to";
  }
  if (remedy == nullptr) return;
  throw InputError(fmt::format("{}, but {}; {}", describe(piece, axis), model, remedy));
}

std::string describe(const MatrixPiece& piece, int axis) {
  MatrixView view = piece.values;
  std::size_t& length = axis == 0 ? view.rows : view.columns;
  length = std::max(length, piece.length);
  return fmt::format("{} is {} x {} {}", printable(piece.name), view.rows, view.columns,
                     name_of(own_storage(view), view.is_complex));
}

}  // namespace prorata
