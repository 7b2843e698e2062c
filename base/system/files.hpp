#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/byte_stream.hpp"
#include "base/bytes.hpp"
#include "base/system/descriptor.hpp"

namespace prorata {

// A file that is open for reading. Its members throw InputError.
struct InputFile {
  Bytes mapped;       // all of a regular file, read-only; empty for any other
  ByteStream stream;  // any file, from its start; it frees the mapped pages that it has read

  [[nodiscard]] Bytes contents() const { return mapped.empty() ? read_rest(stream) : mapped; }
};

// While a pipe has nothing to read, `check` is called ten times a second. It may throw.
InputFile open_file(const std::filesystem::path& path, void (*check)() = nullptr);
InputFile open_standard_input(void (*check)() = nullptr);
inline Bytes read_file(const std::filesystem::path& path) { return open_file(path).contents(); }

// If `contents` are a mapped file, frees the pages that have been read. They stay readable.
void release_pages(const std::shared_ptr<const void>& contents);

// Call after reading `contents`: a mapping shows other programs' writes, and zeros after a truncation within a page.
// Throws InputError if `contents` are a mapped file that has changed, other than by being appended to.
void require_unchanged(const std::shared_ptr<const void>& contents);

// For files that must be small. Throws InputError, also if there are more than `bytes_max`.
std::string read_text_file(const std::filesystem::path& path, std::size_t bytes_max);
std::string read_standard_input(std::size_t bytes_max);

// An anonymous file in memory that holds `contents`, positioned at its start. Throws Error.
Descriptor memory_file(std::string_view contents = {});
std::string contents_of(const Descriptor& file);

// Returns false, with errno set, if not all could be written.
bool write_all(const Descriptor& file, std::span<const std::byte> bytes);

}  // namespace prorata
