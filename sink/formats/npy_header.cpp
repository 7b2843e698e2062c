#include "sink/formats/npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <set>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

// Parses the subset of Python's dictionary syntax that a .npy header uses.
class DictionaryReader {
 public:
  explicit DictionaryReader(std::string_view text) : rest_(text) {}

  NpyHeader read() {
    NpyHeader header;
    std::set<std::string> keys;
    expect("{");
    while (!take("}")) {
      const std::string key = read_string();
      expect(":");
      if (key == "descr") {
        if (take("["))
          throw InputError("it holds a structured array; save one of its fields, or a plain array of numbers");
        header.type = read_string();
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = read_shape();
      } else {
        damaged("'descr', 'fortran_order' or 'shape'");
      }
      if (!keys.insert(key).second) damaged("each key once");
      take(",");
    }
    if (keys.size() != 3) damaged("'descr', 'fortran_order' and 'shape'");
    return header;
  }

 private:
  [[noreturn]] void damaged(std::string_view expected) const {
    throw InputError(fmt::format("its header is damaged: expected {} near {}; save the array again", expected,
                                 quote(rest_.substr(0, 20))));
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged(quote(token));
  }

  std::string read_string() {
    take("u");  // Python 2
    const char mark = take("'") ? '\'' : '"';
    if (mark == '"') expect("\"");
    const std::size_t end = rest_.find(mark);
    if (end == std::string_view::npos) damaged("a closing quote");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<std::size_t> read_shape() {
    std::vector<std::size_t> shape;
    expect("(");
    while (!take(")")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), shape.emplace_back());
      if (error != std::errc{} || shape.size() > 64) damaged("a size");
      rest_ = {end, rest_.end()};
      take("L");  // Python 2
      take(",");
    }
    return shape;
  }

  std::string_view rest_;
};

}  // namespace

bool is_npy(std::string_view file) { return !file.empty() && magic.starts_with(file.substr(0, magic.size())); }

NpyHeader parse_npy_header(std::string_view file) {
  const auto truncated = [] { return InputError("it is truncated within its header; copy or save it again"); };
  if (!is_npy(file)) throw InputError("it is not a .npy file; save the array with numpy.save");
  if (file.size() < magic.size() + 6) throw truncated();

  const int version = static_cast<unsigned char>(file[magic.size()]);
  if (version < 1 || version > 3)
    throw InputError(fmt::format("it is in .npy version {}, and only 1 to 3 are known; save it again", version));
  const std::size_t length_at = magic.size() + 2;
  const std::size_t text_at = length_at + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = text_at; i > length_at; --i) length = (length << 8) | static_cast<unsigned char>(file[i - 1]);
  if (length > file.size() - text_at) throw truncated();

  NpyHeader header = DictionaryReader(file.substr(text_at, length)).read();
  header.data_offset = text_at + length;
  return header;
}

std::string format_npy_header(const NpyHeader& header) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", header.type,
                                 header.fortran_order ? "True" : "False", format_shape(header.shape));
  constexpr std::size_t alignment = 64;
  text.append(alignment - 1 - ((magic.size() + 4 + text.size()) % alignment), ' ') += '\n';
  return std::string(magic) + std::string{1, 0, static_cast<char>(text.size()), 0} + text;
}

std::string format_shape(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace prorata
