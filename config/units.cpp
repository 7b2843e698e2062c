#include "config/units.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

using Units = std::map<std::string, double>;  // by lower-case spelling

std::string lower_case_without_spaces(std::string_view text) {
  std::string folded;
  for (const char letter : text) {
    if (letter != ' ') folded += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return folded;
}

std::optional<double> read_quantity(std::string_view text, const Units& units) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find(lower_case_without_spaces({end, text.end()}));
  if (error != std::errc{} || unit == units.end() || !std::isfinite(number * unit->second)) return std::nullopt;
  return number * unit->second;
}

double quantity_within(std::string_view text, const Units& units, double least, double most,
                       std::string_view expected) {
  const std::optional<double> value = read_quantity(text, units);
  if (!value || *value < least || *value > most) throw InputError(fmt::format("{} is not {}", quote(text), expected));
  return *value;
}

}  // namespace

double parse_number(std::string_view text) { return quantity_within(text, {{"", 1}}, -infinity, infinity, "a number"); }

std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most) {
  const std::optional<double> value = read_quantity(text, {{"", 1}});
  if (!value || *value != std::floor(*value) || *value < real(least) || *value > real(most)) {
    throw InputError(fmt::format("{} is not a whole number from {} to {}", quote(text), least, most));
  }
  return static_cast<std::size_t>(*value);
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case_without_spaces(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  throw InputError(fmt::format("{} is not true or false", quote(text)));
}

std::size_t parse_size(std::string_view text) {
  Units units{{"", 1}, {"b", 1}, {"bytes", 1}};
  double power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    ++power;
    units[prefix] = units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024, power);
    units[prefix + "b"] = std::pow(1000, power);
  }
  return static_cast<std::size_t>(
      quantity_within(text, units, 64 * 1024, 0x1p50, "a size from 64KiB to 1024TiB; write it like 512MiB or 8GB"));
}

Duration parse_duration(std::string_view text) {
  Units units{{"", 1}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  const Units words{{"sec", 1},   {"second", 1},  {"min", 60},   {"minute", 60},
                    {"hr", 3600}, {"hour", 3600}, {"day", 86400}};
  for (const auto& [word, seconds] : words) units[word] = units[word + "s"] = seconds;
  return from_seconds(quantity_within(text, units, 0, 1e9, "a length of time; write it like 90s, 5min or 2h"));
}

double parse_gigaflops(std::string_view text) {
  Units units{{"", 1}};
  for (const auto& [prefix, factor] : Units{{"m", 1e-3}, {"g", 1}, {"t", 1e3}}) {
    for (const char* suffix : {"flop", "flops", "flop/s", "flops/s"}) units[prefix + suffix] = factor;
  }
  return quantity_within(text, units, 1e-6, 1e9, "a speed above 0; write GFLOP/s as a number, like 40 or 2.5");
}

double parse_bandwidth(std::string_view text) {
  Units units;
  const double bytes = text.find('B') == std::string_view::npos ? 0.125 : 1;
  for (const auto& [prefix, factor] : Units{{"k", 1e3}, {"m", 1e6}, {"g", 1e9}}) {
    units[prefix + "bit/s"] = factor / 8;
    units[prefix + "b/s"] = units[prefix + "bps"] = factor * bytes;
  }
  return quantity_within(text, units, 1e3, 1e15, "a bandwidth from 1kB/s; write it like 10Gbit/s or 100MB/s");
}

double parse_ratio(std::string_view text, double most) {
  return quantity_within(text, {{"", 1}, {"%", 0.01}}, 0, most,
                         fmt::format("a ratio from 0 to {}; write it like 0.3 or 30%", most));
}

double parse_fraction(std::string_view text) {
  return quantity_within(text, {{"", 1}, {"%", 0.01}}, 1e-3, 1, "a fraction from 0.001 to 1; write it like 0.5 or 50%");
}

}  // namespace prorata
