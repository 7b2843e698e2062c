#pragma once

#include "base/bytes.hpp"
#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/npy_header.hpp"

namespace prorata {

// How the data of a .npy file is laid out: in `lines`, which are its rows, or its columns in Fortran's order.
class NpyForm {
 public:
  explicit NpyForm(NpyHeader given);  // throws InputError

  [[nodiscard]] Array array_of(const Bytes& data, std::size_t count) const;  // for `count` lines, in place
  // Throws InputError if the file has too few bytes of data, and warns if it has too many.
  void judge_size(std::size_t present, std::vector<std::string>& warnings) const;

  NpyHeader header;
  std::size_t lines = 0;
  std::size_t line_bytes = 0;

 private:
  std::string code_;  // of an element, or of a complex one's parts
  bool is_swapped_ = false;
  bool is_complex_ = false;
  std::size_t width_ = 0;
};

// Reads real or complex floats, integers or booleans in place, in either order of axes and of bytes. Throws InputError.
Array parse_npy(const Bytes& contents, NpyHeader header);
inline Array parse_npy(const Bytes& contents) { return parse_npy(contents, parse_npy_header(contents.text())); }

// For elements of the type that the view has.
std::string npy_header_for(const MatrixView& type, const std::vector<std::size_t>& shape, bool is_by_columns = false);

// `shape` is the matrix's, or has the sides of length 1 left out.
void write_npy(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape);

// Writes a matrix that comes tile by tile, in any order, to a file that can seek.
class NpyTileWriter {
 public:
  // `whole` gives only the size and the type. Tiles of whole columns are written faster in Fortran's order.
  NpyTileWriter(AtomicFile& file, const MatrixView& whole, const std::vector<std::size_t>& shape,
                bool is_by_columns = false);
  void write(const Tile& given);

 private:
  AtomicFile& file_;
  bool is_by_columns_;
  std::size_t width_;
  std::size_t header_bytes_ = 0;
};

}  // namespace prorata
