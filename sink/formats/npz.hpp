#pragma once

#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/packed/archive.hpp"

// A .npz file is a zip archive of .npy files. SciPy saves a sparse matrix as the arrays of its format.
namespace prorata {

inline bool is_sparse_npz(const Archive& archive) {
  return (archive.has("format.npy") || archive.has("indptr.npy")) && archive.has("shape.npy") &&
         archive.has("data.npy");
}

// Reads the formats csr, csc, coo, bsr and dia. `bytes_max` is as for require_sides_within(). Throws InputError.
Array parse_sparse_npz(Archive& archive, std::size_t bytes_max);

void write_sparse_npz(AtomicFile& file, const SparseMatrix& matrix);
// As numpy.savez() does for one array. `matrix` must be row-major.
void write_dense_npz(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape);

}  // namespace prorata
