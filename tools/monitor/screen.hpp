#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/table.hpp"
#include "tools/monitor/picture.hpp"

// What `top` shows, as lines of text.
namespace prorata::monitor {

enum class Tone : std::uint8_t { plain, heading, faint, warning };

struct Line {
  std::string text;
  Tone tone = Tone::plain;
};

struct Viewpoint {
  std::size_t width = 80;
  std::size_t height = 24;
  std::size_t first_agent = 0;
  bool shows_block_times = false;    // in place of other columns, where there is no room for all
  bool shows_job_agreement = false;  // in place of the standing one
  bool shows_history = false;        // in place of other columns and the plot
  bool has_unicode = true;
  double revealed = 1;  // the fraction of the agreement's rounds that the replay has reached

  [[nodiscard]] const AgreementPicture* agreement_in(const Picture& picture) const;
};

struct Screen {
  std::vector<Line> lines;  // within the viewpoint's size
  std::size_t first_agent = 0;
  std::size_t agents_shown = 0;
};

Screen draw_screen(const Picture& picture, const Viewpoint& viewpoint);

// For a pipe or a file: every agent and column, and no plot. What was over by `since` is left out.
std::string plain_report(const Picture& picture, double since);

// A heading, then a row for each matrix.
std::vector<Row> matrix_rows(std::span<const MatrixInfo> matrices);
inline constexpr std::string_view matrix_alignment = "<><<><><<";

}  // namespace prorata::monitor
