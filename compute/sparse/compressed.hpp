#pragma once

#include <memory>
#include <span>

#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"

// Sparse matrices in the sink's memory. A view is *canonical* if it is by rows, and the columns in each row ascend.
namespace prorata {

// A view, and whatever had to be made for it. It may also refer to the matrix that it was made from.
struct HeldView {
  MatrixView view;
  std::shared_ptr<const void> owner{};
};

HeldView hold(SparseMatrix matrix);

// Of a sparse view: one for each row, or column if it is by columns, and one for the end.
std::span<const std::size_t> starts_of(const MatrixView& sparse);
std::span<const std::uint32_t> indices_of(const MatrixView& sparse, Range entries);
// The numbers of the entries in some rows.
Range entries_in(const MatrixView& sparse, RowRange rows);
std::size_t entry_count(const MatrixView& matrix);            // of a dense one too
std::size_t longest_in(std::span<const std::size_t> starts);  // the most entries in one row
// Converts entries to doubles, two for a complex one.
void load_entries(const MatrixView& sparse, Range entries, std::vector<double>& out);

// Calls `action` with the row, the column and the value of each entry of a real matrix that is by rows.
void for_each_entry(const MatrixView& sparse, const std::function<void(std::size_t, std::size_t, double)>& action);

// Consecutive ranges that cover `rows`, each of one row or of at most `most` entries and rows together.
std::vector<RowRange> split_by_entries(const MatrixView& sparse, RowRange rows, std::size_t most);

// Any sparse view as a canonical one, which is the same if it already was. Throws InputError at an index out of range.
HeldView canonical(const MatrixView& sparse);

// Leaves a dense view as it is.
inline HeldView by_rows(const MatrixView& matrix) { return matrix.sparse ? canonical(matrix) : HeldView{matrix}; }

// As canonical(), for entries that each have a row and a column, in any order. `values` has one row, and `shape` gives
// only the size. The result does not refer to the arguments.
HeldView from_coordinates(const MatrixView& shape, std::span<const std::uint32_t> rows,
                          std::span<const std::uint32_t> columns, const MatrixView& values);

// Any view as a dense one of the same type. Throws InputError if the machine cannot hold it.
HeldView as_dense(const MatrixView& matrix);

// Adds the rows of a canonical view, or those of a dense one without their zeros. `first_row` is for messages.
void append_rows(SparseMatrix& to, const MatrixView& from, Rounding& rounding, std::size_t first_row = 0);
void keep_first_rows(SparseMatrix& matrix, std::size_t rows);

// A canonical complex view as the real one of its interleaved parts, and back. The latter returns false, and changes
// nothing, unless the entries come in pairs.
HeldView interleaved_sparse(const MatrixView& complex);
[[nodiscard]] bool pair_up(SparseMatrix& interleaved);

}  // namespace prorata
