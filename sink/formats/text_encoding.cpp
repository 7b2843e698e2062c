#include "sink/formats/text_encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/foreign_formats.hpp"

namespace prorata {
namespace {

using namespace std::string_view_literals;

std::optional<std::string> converted(std::string_view text, const char* encoding) {
  iconv_t handle = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, decltype(&iconv_close)> owner(handle, iconv_close);
  std::string result;
  char* from = const_cast<char*>(text.data());
  for (std::size_t left = text.size(); left > 0;) {
    std::array<char, 4096> chunk{};
    char* to = chunk.data();
    std::size_t room = chunk.size();
    if (iconv(handle, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG) return std::nullopt;
    result.append(chunk.data(), to);
  }
  return result;
}

// UTF-16 or UTF-32 by the byte-order mark, or UTF-16 by the zero bytes of the first two characters; else null.
const char* wide_encoding_of(std::string_view text) {
  if (text.starts_with("\xff\xfe\0\0"sv) || text.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return "UTF-16";
  if (text.size() < 4 || (text[0] == 0) == (text[1] == 0) || (text[0] == 0) != (text[2] == 0) ||
      (text[1] == 0) != (text[3] == 0)) {
    return nullptr;
  }
  return text[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

}  // namespace

bool is_wide_text(std::string_view start) { return wide_encoding_of(start) != nullptr; }

Bytes as_text(const Bytes& contents) {
  refuse_foreign_binary(contents.text());
  Bytes text = contents;
  if (const char* encoding = wide_encoding_of(contents.text())) {
    std::optional<std::string> narrow = converted(contents.text(), encoding);
    if (!narrow) throw InputError(fmt::format("its {} is damaged or truncated; save it again as UTF-8", encoding));
    text = Bytes::own(std::move(*narrow));
  }
  if (text.text().substr(0, 4 * kibibyte).find('\0') != std::string_view::npos)
    throw InputError("it is neither a .npy file nor text; save the matrix as .npy, .mtx or .csv");
  constexpr std::string_view mark = "\xef\xbb\xbf";
  while (text.text().starts_with(mark)) text = text.slice(mark.size(), text.size() - mark.size());
  return text;
}

std::string as_utf8(std::string_view text) {
  if (converted(text, "UTF-8")) return std::string(text);
  return converted(text, "WINDOWS-1252").value_or(printable(text));
}

}  // namespace prorata
