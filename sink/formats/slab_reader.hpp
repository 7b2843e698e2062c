#pragma once

#include <optional>
#include <string>

#include "base/system/files.hpp"
#include "sink/formats/delimited.hpp"
#include "sink/formats/npy.hpp"

namespace prorata {

// Reads a matrix file in slabs of rows, or of columns with axis 1, so that a large one takes little memory. A file that
// is no larger than a slab is parsed whole, and so is one whose order does not suit the axis, unless it can be mapped.
class SlabReader {
 public:
  static constexpr std::size_t usual_slab_bytes = 16 * mebibyte;

  SlabReader(std::string path, InputFile file, ReadOptions options, int axis, std::size_t slab_bytes = usual_slab_bytes)
      : path_(std::move(path)),
        file_(std::move(file)),
        options_(std::move(options)),
        axis_(axis),
        slab_bytes_(slab_bytes) {}

  // A slab is valid until the next call. There is one at least. Throws InputError, with the file's name.
  std::optional<Array> next();
  // Along the axis, once the first slab is read; 0 if it is not known.
  [[nodiscard]] std::size_t length() const { return length_; }

 private:
  Array start();
  Array start_mapped();
  Array start_whole(const Bytes& contents);
  Array next_mapped();
  Array next_of_npy();
  Array next_of_table();
  void read_more(std::size_t count);
  [[nodiscard]] std::string_view read_lines();
  [[nodiscard]] bool can_cut() const { return axis_ == 0 || options_.drop.empty(); }  // --drop counts all columns

  std::string path_;
  InputFile file_;
  ReadOptions options_;
  int axis_;
  std::size_t slab_bytes_;
  Array (SlabReader::*read_)() = &SlabReader::start;  // null after the last slab
  bool is_packed_ = false;
  bool has_more_ = true;  // in the stream
  std::string buffer_;
  std::size_t length_ = 0;
  std::size_t done_ = 0;  // rows or columns of a .npy file, or bytes of `buffer_` for a table
  Array mapped_;
  std::optional<NpyForm> npy_;
  std::optional<DelimitedReader> table_;
};

}  // namespace prorata
