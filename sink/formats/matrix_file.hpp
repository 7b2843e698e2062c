#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/system/atomic_file.hpp"
#include "base/system/files.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"

// Matrix files of every format. docs/files.md has the rules.
namespace prorata {

// A file, or standard input for "-". `check` is as for open_file(). Throws InputError.
InputFile open_input(const std::string& path, void (*check)() = nullptr);
bool is_packed(std::string_view start);  // compressed, or an archive

// Parses a whole file, telling the format from the bytes. Throws InputError.
Array parse_matrix(const Bytes& contents, const ReadOptions& options, std::string_view file_name = "");
// Calls `parse`, and puts the file's name in front of its errors and warnings.
Array with_file_name(const std::string& path, const std::function<Array()>& parse);
// Calls `parse` for `text`, or for its start, unless that is plainly something other than a table.
Array parse_table(std::string_view text, const ReadOptions& options, std::string_view file_name,
                  const std::function<Array()>& parse);
// Applies --drop to .npy and Matrix Market files, whose columns have only numbers.
Array drop_columns(Array array, const std::vector<std::string>& drop);

std::string describe_input(const std::string& path);  // for messages

enum class Format : std::uint8_t { npy, npz, mtx, csv, tsv };

// By the extension; .npy if there is none. Throws InputError.
Format output_format(const std::string& path);

void require_format_for(Format format, bool is_complex);  // throws InputError

// `shape` is the matrix's, or has the sides of length 1 left out. In text, a vector is one column.
void write_matrix(AtomicFile& file, Format format, const MatrixView& matrix, const std::vector<std::size_t>& shape);

}  // namespace prorata
