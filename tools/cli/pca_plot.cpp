#include "tools/cli/pca_plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <cmath>

#include "base/numbers.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "sink/solvers/summary.hpp"

namespace prorata::cli {
namespace {

constexpr std::size_t dots_max = 20'000;  // more would only make the file slow to open
constexpr double frame_top = 70;
constexpr double frame_side = 360;
constexpr double frame_bottom = frame_top + frame_side;

std::string escaped(const std::string& text) { return boost::property_tree::xml_parser::encode_char_entities(text); }

// Maps values to a coordinate.
struct Axis {
  double low = 0;
  double high = 1;
  std::string label;
  bool counts = false;  // so that ticks are whole numbers

  static Axis around(const std::vector<double>& values, std::string label) {
    const auto [least, most] = std::ranges::minmax(values);
    const double margin = most > least ? (most - least) / 25 : 1;
    return {.low = least - margin, .high = most + margin, .label = std::move(label)};
  }

  [[nodiscard]] double offset(double value) const { return frame_side * (value - low) / (high - low); }

  // Multiples of 1, 2 or 5 times a power of ten.
  [[nodiscard]] std::vector<double> ticks() const {
    const double least_step = std::max((high - low) / 8, counts ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(least_step)));
    double step = 10 * power;
    for (const double factor : {5, 2, 1}) step = factor * power >= least_step ? factor * power : step;
    std::vector<double> values;
    for (int tick = 0; tick <= 8; ++tick) values.push_back(((std::ceil(low / step) + tick) * step) + 0.0);
    std::erase_if(values, [&](double value) { return value > high; });
    return values;
  }
};

struct Panel {
  double left = 0;
  std::string heading;
  Axis across;
  Axis up;

  [[nodiscard]] double x(double value) const { return left + across.offset(value); }
  [[nodiscard]] double y(double value) const { return frame_bottom - up.offset(value); }

  [[nodiscard]] std::string around(const std::string& marks) const {
    const double middle = left + (frame_side / 2);
    std::string svg =
        fmt::format(R"(<text x="{}" y="{}" font-weight="bold">{}</text>)", middle, frame_top - 10, heading);
    for (const double tick : across.ticks()) {
      svg += fmt::format(R"(<path d="M{0:.1f} {1}V{2}" stroke="#e4e4e4"/><text x="{0:.1f}" y="{3}">{4:g}</text>)",
                         x(tick), frame_top, frame_bottom, frame_bottom + 18, tick);
    }
    for (const double tick : up.ticks()) {
      svg += fmt::format(
          R"(<path d="M{0} {1:.1f}h{2}" stroke="#e4e4e4"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
          left, y(tick), frame_side, left - 6, tick);
    }
    svg += fmt::format(R"(<text x="{}" y="{}">{}</text>)", middle, frame_bottom + 42, across.label);
    svg += fmt::format(R"svg(<text transform="translate({} {}) rotate(-90)">{}</text>)svg", left - 62,
                       frame_top + (frame_side / 2), up.label);
    return svg + marks +
           fmt::format(R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="none" stroke="#888"/>)", left, frame_top,
                       frame_side);
  }
};

std::string draw_scree(const std::vector<double>& ratios) {
  const Panel panel{.left = 85,
                    .heading = "Explained variance",
                    .across = {.low = 0.4, .high = real(ratios.size()) + 0.6, .label = "component", .counts = true},
                    .up = {.high = ratios.front() > 0 ? 105 * ratios.front() : 1, .label = "share of the total (%)"}};
  std::string bars;
  for (std::size_t at = 0; at < ratios.size(); ++at) {
    const double left = panel.x(real(at) + 0.6);
    bars += fmt::format(
        R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="#2a6fb0"><title>PC{}: {:.2f}%</title></rect>)",
        left, panel.y(100 * ratios[at]), panel.x(real(at) + 1.4) - left, panel.up.offset(100 * ratios[at]), at + 1,
        100 * ratios[at]);
  }
  return panel.around(bars);
}

// With only one component, its scores are drawn against the rows' numbers.
std::string draw_scores(const Pca& pca) {
  const Matrix& scores = pca.scores;
  const bool has_two = scores.columns > 1;
  std::vector<double> xs;
  std::vector<double> ys;
  // One row at random from each of `dots` equal runs, since a fixed stride could fall in step with a pattern in the
  // rows.
  const std::size_t dots = std::min(scores.rows, dots_max);
  Random random(1);
  for (std::size_t dot = 0; dot < dots; ++dot) {
    const std::size_t row = random.between(dot * scores.rows / dots, ((dot + 1) * scores.rows / dots) - 1);
    const double* entries = scores.elements<double>() + (row * scores.columns);
    xs.push_back(has_two ? entries[0] : real(row + 1));
    ys.push_back(entries[has_two ? 1 : 0]);
  }
  const auto label = [&](std::size_t at) {
    return fmt::format("PC{} ({})", at + 1, format_percent(pca.explained_variance_ratio[at]));
  };
  const Panel panel{
      .left = 555,
      .heading = dots == scores.rows ? "Scores" : fmt::format("Scores of {} of the {} rows", dots, scores.rows),
      .across = Axis::around(xs, has_two ? label(0) : "row"),
      .up = Axis::around(ys, label(has_two ? 1 : 0))};
  const bool is_crowded = dots > 1000;
  std::string marks = fmt::format(R"(<g fill="#2a6fb0" fill-opacity="{}">)", is_crowded ? 0.25 : 0.7);
  for (std::size_t dot = 0; dot < dots; ++dot)
    marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", panel.x(xs[dot]), panel.y(ys[dot]),
                         is_crowded ? 1.5 : 3);
  return panel.around(marks + "</g>");
}

}  // namespace

std::string pca_drawing(const Pca& pca, const std::string& title) {
  constexpr std::size_t title_width = 70;
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 945 490" font-family="sans-serif" font-size="13" text-anchor="middle" fill="#222">
<rect width="945" height="490" fill="#fff"/>
<text x="472" y="28" font-size="17">Principal components of {}{}</text>
{}
{}
</svg>
)",
      escaped(clip(title, title_width)), pca.report.has_converged ? "" : " (not converged)",
      draw_scree(pca.explained_variance_ratio), draw_scores(pca));
}

std::string pca_page(const Pca& pca, const std::string& title) {
  Summary summary = summary_of(pca);
  for (const std::string& caveat : pca.report.caveats) summary.remarks.push_back("warning: " + caveat);
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Principal components of {}</title>
<body style="max-width: 60rem; margin: 1rem auto; background: #fff; color: #222">
{}<pre style="margin: 1rem; white-space: pre-wrap">{}</pre>
</body>
</html>
)",
                     escaped(title), pca_drawing(pca, title), escaped(format_summary(summary)));
}

}  // namespace prorata::cli
