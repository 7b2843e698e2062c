#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/formats/slab_reader.hpp"
#include "tools/cli/commands.hpp"

namespace prorata::cli {

// The files of a put or an append, as pieces. One file is open at a time. All members throw InputError.
class FilePieces {
 public:
  // Fails at once if a file is missing. In an append, a vector is one row, or one column with axis 1.
  FilePieces(const Options& options, int axis, bool is_append);

  // Of all files together, along the axis, if their headers tell; otherwise 0.
  [[nodiscard]] std::size_t length() const { return length_; }
  // A NextPiece. It prints the readers' warnings.
  std::optional<MatrixPiece> next();

 private:
  void compare_names(const Array& slab);

  const std::vector<std::string>& paths_;
  ReadOptions reading_;
  int axis_;
  bool is_append_;
  std::size_t length_ = 0;
  std::size_t opened_ = 0;
  std::optional<SlabReader> reader_;
  std::optional<Array> slab_;
  std::size_t done_ = 0;            // of the open file
  std::vector<std::string> names_;  // of the first file's columns
};

// Throws InputError if the file holds a vector.
void require_matrix(const std::string& path, const Array& array);

}  // namespace prorata::cli
