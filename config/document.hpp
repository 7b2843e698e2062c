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

// A YAML value with its file and line, with aliases and `<<` merges expanded and no key repeated. Scalars stay text, so
// a node may be called `no` or `010`. Accessors throw InputError with file and line.
struct Value {
  enum class Kind : std::uint8_t { nothing, text, list, map };

  Kind kind = Kind::nothing;
  std::shared_ptr<const std::string> file;
  std::size_t line = 1;
  std::string key;  // of this value, or of the list that holds it
  std::string scalar;
  std::vector<Value> children;
  const Value* defaults = nullptr;  // a map in which find() looks for what this one lacks

  [[nodiscard]] std::string place() const;  // "file:line"
  [[noreturn]] void refuse(std::string_view why) const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const Value* find(std::string_view wanted) const;

  [[nodiscard]] Value in_place(std::string text) const;  // a scalar `text` with this value's place and key
  [[nodiscard]] const Value& require(std::string_view wanted) const;
  [[nodiscard]] const std::string& choose(std::span<const std::string> words) const;  // text(), if one of `words`

  // Refuses anything but a map with these keys. Keys that start with "x-" are free, to hold anchors.
  void expect_keys(std::span<const std::string> known, std::string_view what) const;

  // Returns reader(text()), and adds the place and key to any InputError that it throws.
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
