#include "tools/monitor/text_plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.hpp"

namespace prorata::monitor {
namespace {

// Unicode's bit for each dot, by column and then from the top.
constexpr std::array<std::array<std::uint8_t, 4>, 2> dot_bits{{{0x01, 0x02, 0x04, 0x40}, {0x08, 0x10, 0x20, 0x80}}};
constexpr std::uint8_t upper_dots = 0x1b;

std::string braille(std::uint8_t dots) {
  return {'\xe2', static_cast<char>(0xa0 | (dots >> 6)), static_cast<char>(0x80 | (dots & 0x3f))};
}

std::string plain_mark(std::uint8_t dots) {
  if ((dots & upper_dots) == 0) return ".";
  return (dots & ~upper_dots) == 0 ? "'" : ":";
}

}  // namespace

TextPlot::TextPlot(std::size_t width, std::size_t height, Bounds bounds)
    : width_(width), height_(height), bounds_(bounds), cells_(width * height) {}

void TextPlot::draw(std::span<const Point> points, double last_round) {
  const auto in_dots = [&](const Point& point) {
    const double down = (bounds_.top - point.value) / (bounds_.top - bounds_.bottom);
    return Point{.round = (point.round - bounds_.left) / (bounds_.right - bounds_.left) * (real(2 * width_) - 1),
                 .value = std::clamp(down, -4.0, 5.0) * (real(4 * height_) - 1)};  // so far out, a line looks vertical
  };
  for (std::size_t i = 0; i < points.size() && points[i].round <= last_round; ++i) {
    join(in_dots(points[minus_or_zero(i, 1)]), in_dots(points[i]));
  }
}

std::string TextPlot::row(std::size_t index, bool has_unicode) const {
  std::string text;
  for (const std::uint8_t dots : std::span(cells_).subspan(index * width_, width_)) {
    if (dots == 0) {
      text += ' ';
    } else {
      text += has_unicode ? braille(dots) : plain_mark(dots);
    }
  }
  return text;
}

void TextPlot::join(Point from, Point to) {
  const auto steps =
      static_cast<std::size_t>(std::max(std::abs(to.round - from.round), std::abs(to.value - from.value))) + 1;
  for (std::size_t step = 0; step <= steps; ++step) {
    const double across = std::round(std::lerp(from.round, to.round, real(step) / real(steps)));
    const double down = std::round(std::lerp(from.value, to.value, real(step) / real(steps)));
    if (across < 0 || down < 0 || across >= real(2 * width_) || down >= real(4 * height_)) continue;
    const auto x = static_cast<std::size_t>(across);
    const auto y = static_cast<std::size_t>(down);
    cells_[(y / 4 * width_) + (x / 2)] |= dot_bits.at(x % 2).at(y % 4);
  }
}

}  // namespace prorata::monitor
