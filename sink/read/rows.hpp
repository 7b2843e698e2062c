#pragma once

#include <functional>
#include <span>

#include "sink/catalog/stored_part.hpp"
#include "sink/read/fragment_reader.hpp"

// Reading stored rows, a bounded number at a time. Holders test every block against its hash before they serve it.
// Whoever reads all of a part also has it tested against its checksums.
namespace prorata {

using RowsRead = std::variant<Matrix, SparseMatrix>;  // as the matrix is held
inline MatrixView view_of(const RowsRead& rows) {
  return std::visit([](const auto& matrix) { return matrix.view(); }, rows);
}

// Receives rows in float64, as they were stored. `first` counts the rows that were asked for. If the checksums show a
// holder to be wrong, the rows of that segment come again.
using TakeRows = std::function<Task<void>(std::size_t first, RowsRead& rows)>;

// `rows` and `columns` are ascending. Each adds to `report`. The first may throw StartOver.
Task<void> read_rows(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns,
                     const TakeRows& take, Report& report, Fidelity fidelity = Fidelity::exact);
Task<void> read_rows(Session& session, Stored& stored, std::span<const RowRange> rows,
                     std::span<const RowRange> columns, const TakeRows& take, Report& report,
                     Fidelity fidelity = Fidelity::exact);

// A short, wide or very sparse part has no checksums in its manifest, so this reads it once to compute them.
Task<void> load_checksums(StoredPart& part);

// Reads the entries of a sparse part that meet X's special entries, and adds those terms to `product`. For a product
// with the transpose, `transposed_from` is the part's row that goes with X's first.
Task<void> add_special_terms_of_sparse(StoredPart& part, std::optional<std::size_t> transposed_from,
                                       std::vector<SpecialEntry> special_in_x, const Matrix& product);

// Some entries of a dense part, right in sign and finiteness only: what rebuilding may have made of a zero is zero
// again.
Task<Matrix> read_signs(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns);

}  // namespace prorata
