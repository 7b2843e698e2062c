#include "sink/formats/number_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"

namespace prorata {
namespace {

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

template <typename T>
std::optional<T> read_whole(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

// Appends the digits before the decimal mark. Returns false if they are grouped wrongly.
bool take_integer_part(std::string_view& text, char decimal, std::string& plain) {
  const std::string_view first = take_digits(text);
  plain += first;
  if (first.empty() || first.size() > 3 || first.front() == '0') return true;
  for (const std::string_view mark : {decimal == '.' ? "," : ".", "'", " ", "\u2019", "\u00a0", "\u202f", "\xa0"}) {
    if (!text.starts_with(mark)) continue;
    while (take(text, mark)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return false;
      plain += group;
    }
    break;
  }
  return true;
}

// `text` in the spelling that std::from_chars knows, if it may be a number.
std::optional<std::string> plain_spelling(std::string_view text, char decimal) {
  std::string plain = take(text, "-") || take(text, "\u2212") ? "-" : "";
  if (plain.empty()) take(text, "+");
  if (text.starts_with('-') || !take_integer_part(text, decimal, plain)) return std::nullopt;
  if (take(text, {&decimal, 1})) {
    const std::string_view fraction = take_digits(text);
    if (fraction.empty() && decimal == ',') return std::nullopt;
    (plain += '.') += fraction;
  }
  if (text.find('.') != std::string_view::npos) return std::nullopt;
  if (take(text, "d") || take(text, "D")) plain += 'e';  // Fortran
  return plain += text;
}

enum class Size : std::uint8_t { not_exceeded, too_small, too_large };

Size range_of(std::string_view plain) {
  double value = 0;
  const auto [end, error] = std::from_chars(plain.begin(), plain.end(), value);
  if (error != std::errc::result_out_of_range || end != plain.end()) return Size::not_exceeded;
  const std::optional<long double> wide = read_whole<long double>(plain);
  const bool is_small = wide ? std::abs(*wide) < 1 : plain.find('-', 1) != std::string_view::npos;
  return is_small ? Size::too_small : Size::too_large;
}

std::optional<double> read_spelled_out(std::string_view text, char decimal) {
  const std::optional<std::string> plain = plain_spelling(text, decimal);
  if (!plain) return std::nullopt;
  if (const std::optional<double> value = read_whole<double>(*plain)) return value;
  if (range_of(*plain) != Size::too_small) return std::nullopt;
  return plain->starts_with('-') ? -0.0 : 0.0;
}

}  // namespace

std::optional<double> read_number(std::string_view text, char decimal) {
  if (decimal == '.') {
    if (const std::optional<double> value = read_whole<double>(text)) return value;
  }
  if (const std::optional<double> value = read_spelled_out(text, decimal)) return value;
  const std::string word = lower_case(text.substr(0, 6));
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return std::nullopt;
}

bool is_beyond_range(std::string_view text) {
  return std::ranges::any_of(std::array{'.', ','}, [&](char decimal) {
    return range_of(plain_spelling(text, decimal).value_or("")) == Size::too_large;
  });
}

bool is_accounting_negative(std::string_view text) {
  const char ending = take(text, "(") ? ')' : '-';
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(1);
  return text.find_first_of(".,") != std::string_view::npos && is_number(text);
}

bool is_digits(std::string_view text) { return !take_digits(text).empty() && text.empty(); }

bool is_rounded_integer(std::string_view text, double value) {
  if (std::abs(value) < 0x1p53) return false;
  text.remove_prefix(std::min(text.find_first_not_of("+-0"), text.size()));
  return is_digits(text) && text != fmt::format("{:.0f}", std::abs(value));
}

void append_number(std::string& text, double value) {
  std::array<char, 32> buffer{};
  const std::string_view digits(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  text += std::isnan(value) ? "nan" : digits;
  if (digits.find_first_of(".en") == std::string_view::npos) text += ".0";
}

void write_numbers(AtomicFile& file, const MatrixView& matrix, char delimiter) {
  std::string text;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t column = 0; column < matrix.columns; ++column) {
      append_number(text, element_at(matrix, row, column));
      text += column + 1 < matrix.columns ? delimiter : '\n';
      if (text.size() < mebibyte) continue;
      file.write(text);
      text.clear();
    }
  }
  file.write(text);
}

}  // namespace prorata
