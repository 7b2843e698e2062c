#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <numeric>
#include <system_error>
#include <vector>

#include "base/limits.hpp"

namespace prorata {
namespace {

// The length of the printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t point = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    point = (point << 6) | (static_cast<unsigned char>(next) & 0x3fU);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};  // by length; below are controls and overlong forms
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  return point >= least.at(length - 2) && point <= 0x10ffff && !surrogate ? length : 0;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  const auto fold = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (fold(letter) == fold(to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_prefix(text);
    if (length == 0) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    shown += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

std::string quote(std::string_view text) {
  const std::string_view start = text.substr(0, limits::name_bytes);
  return fmt::format("'{}{}'", printable(start), start.size() < text.size() ? "..." : "");
}

bool is_valid_name(std::string_view text) {
  return !text.empty() && text.size() <= limits::name_bytes && printable(text) == text;
}

std::string escape_name(std::string_view name) {
  std::string word;
  for (const char byte : name) {
    const bool is_plain =
        (byte > 0 && std::isalnum(byte) != 0) || std::string_view(":_.-").find(byte) != std::string_view::npos;
    word += is_plain ? std::string(1, byte) : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return word;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return byte < 0x80 && (std::isalnum(byte) != 0 ||
                           std::string_view("._-/:@").find(static_cast<char>(byte)) != std::string_view::npos);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? R"('\'')" : std::string(1, byte);
  return word + "'";
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string last_lines(std::string_view text, std::size_t count) {
  std::vector<std::string> lines;
  for (text = trim(text); !text.empty() && lines.size() < count;) {
    const std::size_t start = text.rfind('\n') + 1;
    lines.insert(lines.begin(), printable(trim(text.substr(start))));
    text = trim(text.substr(0, start));
  }
  return join(lines, " ");
}

std::string format_seconds(double seconds) {
  if (seconds >= 99.95 || seconds == 0) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
  return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.0f} us", seconds * 1e6);
}

std::string format_percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string format_bytes(std::size_t bytes) {
  if (bytes < kibibyte) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = real(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units.at(unit));
}

std::string format_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string join_some(std::span<const std::string> parts, std::size_t most, std::string_view separator) {
  if (parts.size() <= most) return join(parts, separator);
  return fmt::format("{}{}and {} more", join(parts.first(most), separator), separator, parts.size() - most);
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
  word = word.substr(0, limits::name_bytes);
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(word.size() > 3 ? 2 : 1, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(word, candidate);
    if (distance >= best_distance) continue;
    best = candidate;
    best_distance = distance;
  }
  return best;
}

std::string system_error_text(int error_number) { return std::generic_category().message(error_number); }

}  // namespace prorata
