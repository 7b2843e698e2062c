#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace prorata {

struct NpyHeader {
  std::string type;  // such as "<f8"
  bool fortran_order = false;
  std::vector<std::size_t> shape;
  std::size_t data_offset = 0;
};

bool is_npy(std::string_view file);  // also true if the file ends within the magic string

// Reads format versions 1 to 3 from the start of a file. Throws InputError, without the file's name.
NpyHeader parse_npy_header(std::string_view file);

std::string format_npy_header(const NpyHeader& header);

// As NumPy prints it: "(3, 4)" or "(3,)".
std::string format_shape(const std::vector<std::size_t>& shape);

}  // namespace prorata
