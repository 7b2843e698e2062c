#pragma once

#include <filesystem>

#include "base/system/files.hpp"
#include "sink/formats/array.hpp"

namespace prorata {

// Reads floats, integers or booleans, in either order of axes and of bytes. Native float32 and float64 are used
// in place; the rest become float64. Throws InputError.
Array read_npy(const std::filesystem::path& path);
Array parse_npy(const Bytes& contents);  // its errors lack the file's name

// `shape` is the matrix's, or has the sides of length 1 left out.
void write_npy(AtomicFile& file, const Matrix& matrix, const std::vector<std::size_t>& shape);

}  // namespace prorata
