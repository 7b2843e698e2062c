#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// Lines drawn in characters: Braille patterns of 2 x 4 dots, or else plain marks.
class TextPlot {
 public:
  struct Bounds {
    double left = 0;
    double right = 1;
    double bottom = 0;
    double top = 1;
  };

  TextPlot(std::size_t width, std::size_t height, Bounds bounds);

  // Joins the points up to `last_round`. What lies outside the bounds is left out.
  void draw(std::span<const Point> points, double last_round);

  [[nodiscard]] std::string row(std::size_t index, bool has_unicode) const;

 private:
  void join(Point from, Point to);  // in dots

  std::size_t width_;
  std::size_t height_;
  Bounds bounds_;
  std::vector<std::uint8_t> cells_;
};

}  // namespace prorata::monitor
