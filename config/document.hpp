#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "prorata/error.hpp"

namespace prorata {

// A YAML value that knows where it stands, with aliases and `<<` merges expanded and no key repeated.
// Scalars stay text, so a node may be called `no` or `010`. Accessors throw InputError with file and line.
struct Value {
  enum class Kind : std::uint8_t { nothing, text, list, map };

  Kind kind = Kind::nothing;
  std::shared_ptr<const std::string> file;
  std::size_t line = 1;
  std::string key;  // under which it, or the list that it is in, stands
  std::string scalar;
  std::vector<Value> children;
  const Value* defaults = nullptr;  // a map in which find() looks for what this one lacks

  [[nodiscard]] std::string place() const;  // "file:line"
  [[noreturn]] void refuse(std::string_view why) const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const Value* find(std::string_view wanted) const;

  [[nodiscard]] Value in_place(std::string text) const;  // as if that stood here
  [[nodiscard]] const Value& require(std::string_view wanted) const;
  [[nodiscard]] const std::string& choose(std::span<const std::string> words) const;  // its text, which is one of those

  // Refuses anything but a map with these keys. Keys that start with "x-" are free, to hold anchors.
  void expect_keys(std::span<const std::string> known, std::string_view what) const;

  // Applies a reader of text, and adds the place to its complaint.
  template <typename Reader>
  [[nodiscard]] auto read(Reader reader) const {
    const std::string& input = text();
    try {
      return reader(input);
    } catch (const InputError& error) {
      refuse(key + ": " + error.what());
    }
  }
};

Value parse_document(const std::string& contents, const std::string& file_name);
std::string read_document_file(const std::filesystem::path& path);

}  // namespace prorata
