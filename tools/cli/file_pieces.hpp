#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prorata/client.hpp"
#include "sink/formats/slab_reader.hpp"
#include "tools/cli/commands.hpp"

namespace prorata::cli {

// The files of a put or an append, as pieces. One file is open at a time. All members throw InputError.
class FilePieces {
 public:
  // Fails at once if a file is missing. In an append, a vector is one row, or one column with axis 1.
  FilePieces(const Options& options, ReadOptions reading, int axis, bool is_append);

  // Of all files together, along the axis, if their headers tell; otherwise 0.
  [[nodiscard]] std::size_t length() const { return length_; }
  // A NextPiece. It prints the readers' warnings.
  std::optional<MatrixPiece> next();
  // Stores them all as one matrix.
  StoredMatrix put(Client& client, const std::string& name, PutOptions options);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }  // of the first file's columns, if any
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }  // printed so far

 private:
  void compare_names(const Array& slab);
  void note(std::span<const std::string> warnings);

  const std::vector<std::string>& paths_;
  ReadOptions reading_;
  int axis_;
  bool is_append_;
  std::size_t length_ = 0;
  std::size_t opened_ = 0;
  std::optional<SlabReader> reader_;
  std::optional<Array> slab_;
  std::size_t done_ = 0;  // of the open file
  std::vector<std::string> names_;
  std::vector<std::string> warnings_;
};

// Throws InputError if the file holds a vector.
void require_matrix(const std::string& path, const Array& array);

// A sparse file stays sparse, unless dense is smaller.
void choose_sparsity(const MatrixView& first, PutOptions& options);
// What is read from the file called `name`, as a put with these options is to take it.
MatrixView for_put(MatrixView view, const std::string& name, const PutOptions& options);

}  // namespace prorata::cli
