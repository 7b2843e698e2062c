#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/system/atomic_file.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"

// Matrix files of every format. docs/files.md has the rules.
namespace prorata {

// The bytes of a file, or of standard input for "-". Throws InputError.
Bytes read_input(const std::string& path);

// The matrix in `contents`, which read_input(path) gave. They tell the format. Throws InputError.
Array read_matrix(const std::string& path, const Bytes& contents, const ReadOptions& options);

// The same, but its messages lack the file's name.
Array parse_matrix(const Bytes& contents, const ReadOptions& options, std::string_view file_name = "");

std::string describe_input(const std::string& path);  // for messages

enum class Format : std::uint8_t { npy, mtx, csv, tsv };

// By the extension; .npy if there is none. Throws InputError.
Format output_format(const std::string& path);

// `shape` is the matrix's, or has the sides of length 1 left out. In text, a vector is one column.
void write_matrix(AtomicFile& file, Format format, const Matrix& matrix, const std::vector<std::size_t>& shape);

}  // namespace prorata
