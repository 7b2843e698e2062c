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

// Parses the `contents` that read_input(path) gave, telling the format from the bytes. Throws InputError.
Array read_matrix(const std::string& path, const Bytes& contents, const ReadOptions& options);

// As read_matrix(), but errors and warnings lack the file's name.
Array parse_matrix(const Bytes& contents, const ReadOptions& options, std::string_view file_name = "");

std::string describe_input(const std::string& path);  // for messages

enum class Format : std::uint8_t { npy, mtx, csv, tsv };

// By the extension; .npy if there is none. Throws InputError.
Format output_format(const std::string& path);

// `shape` is the matrix's, or has the sides of length 1 left out. In text, a vector is one column.
void write_matrix(AtomicFile& file, Format format, const MatrixView& matrix, const std::vector<std::size_t>& shape);

}  // namespace prorata
