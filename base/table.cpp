#include "base/table.hpp"

#include <algorithm>
#include <bit>
#include <cwchar>

#include "base/text.hpp"

namespace prorata {
namespace {

struct Character {
  std::size_t bytes = 1;
  std::size_t width = 1;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0xc0) return {};
  const std::size_t bytes = std::min(static_cast<std::size_t>(std::countl_one(lead)), text.size());
  char32_t point = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) point = (point << 6) | (static_cast<unsigned char>(next) & 0x3fU);
  const int width = wcwidth(static_cast<wchar_t>(point));
  return {.bytes = bytes, .width = width < 0 ? 1 : static_cast<std::size_t>(width)};
}

}  // namespace

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += character.width;
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string clip(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  if (width == 0) return "";
  std::size_t end = 0;
  for (std::size_t used = 1;;) {
    const Character next = first_character(text.substr(end));
    used += next.width;
    if (used > width) return std::string(text.substr(0, end)) + '~';
    end += next.bytes;
  }
}

std::string skip_columns(std::string_view text, std::size_t width) {
  for (std::size_t skipped = 0; skipped < width && !text.empty();) {
    const Character next = first_character(text);
    skipped += next.width;
    text.remove_prefix(next.bytes);
  }
  return std::string(text);
}

std::vector<std::string> table_lines(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      line += (alignment[column] == '<' ? row[column] + padding : padding + row[column]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::string format_table(std::string_view alignment, const std::vector<Row>& rows) {
  return join(table_lines(alignment, rows), "\n") + '\n';
}

}  // namespace prorata
