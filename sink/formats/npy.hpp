#pragma once

#include "base/bytes.hpp"
#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"

namespace prorata {

// Reads floats, integers or booleans in place, in either order of axes and of bytes. Throws InputError.
Array parse_npy(const Bytes& contents);

// `shape` is the matrix's, or has the sides of length 1 left out.
void write_npy(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape);

// Writes a matrix that comes tile by tile, in any order, to a file that can seek.
class NpyTileWriter {
 public:
  NpyTileWriter(AtomicFile& file, Precision precision, std::size_t columns, const std::vector<std::size_t>& shape);

  void write(const Tile& tile);

 private:
  AtomicFile& file_;
  std::size_t columns_;
  std::size_t header_bytes_;
};

}  // namespace prorata
