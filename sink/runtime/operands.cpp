#include "sink/runtime/operands.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

void require_within_limits(const MatrixView& matrix) {
  if (matrix.rows <= limits::dimension && matrix.columns <= limits::dimension) return;
  throw InputError(fmt::format("a {} x {} matrix is too large: neither side may exceed {}; split it", matrix.rows,
                               matrix.columns, limits::dimension));
}

void require_multipliable(std::size_t rows, std::size_t columns, const MatrixView& x) {
  require_within_limits(x);
  if (columns == x.rows) return;
  throw InputError(
      fmt::format("cannot multiply shapes ({}, {}) and ({}, {}): A has {} but X has {}; swap or transpose one", rows,
                  columns, x.rows, x.columns, format_count(columns, "column"), format_count(x.rows, "row")));
}

void require_matrix_name(const std::string& name) {
  if (is_valid_name(name)) return;
  throw InputError(
      fmt::format("{} cannot name a matrix; use 1 to {} bytes of printable text", quote(name), limits::name_bytes));
}

void require_real(const MatrixView& data) {
  if (data.is_complex)
    throw InputError("the data hold complex numbers, and this needs real ones; save the parts as columns of their own");
}

void require_storage_type(Storage storage) {
  if (storage > Storage::uint8) throw InputError("the storage type must be float64, float32, float16, int8 or uint8");
}

Task<Encoder> scan(Session& session, RowSelection rows, Precision precision, Storage storage) {
  Encoder encoder(rows, precision, storage, session.new_seed());
  co_await finish_scan(session, encoder);
  co_return encoder;
}

Task<void> finish_scan(Session& session, Encoder& encoder, std::size_t special_entries_max) {
  while (encoder.scan_more(session.settings().for_each) &&
         encoder.metadata().special_entries.size() <= special_entries_max) {
    session.activity = {.phase = "reading",
                        .fraction = real(encoder.metadata().exponents.size()) / real(encoder.rows())};
    co_await session.yield();
  }
}

}  // namespace prorata
