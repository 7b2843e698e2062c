#include "tools/monitor/screen.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "tools/monitor/text_plot.hpp"

namespace prorata::monitor {
namespace {

using Lines = std::vector<Line>;

constexpr std::size_t name_width_min = 8;
constexpr std::size_t plot_height_min = 5;
constexpr std::size_t plot_width_min = 40;
constexpr double spread_exponent_min = -6;

enum class Columns : std::uint8_t { load, block_times, all };

std::string clock_time(double time) { return fmt::format("{:%T}", fmt::localtime(static_cast<std::time_t>(time))); }

std::string round_trips(const std::vector<telemetry::OutLink>& links) {
  std::vector<double> times;
  for (const telemetry::OutLink& link : links) {
    if (link.has_round_trip()) times.push_back(link.round_trip() * 1e3);
  }
  if (times.empty()) return "-";
  const auto [least, most] = std::ranges::minmax(times);
  const int digits = most < 10 ? 1 : 0;
  return times.size() == 1 ? fmt::format("{:.{}f}", most, digits)
                           : fmt::format("{0:.{2}f}-{1:.{2}f}", least, most, digits);
}

Row row_of(const AgentPicture& agent, Columns columns) {
  const AgentStatus& status = agent.status;
  Row row{status.name, name_of(agent.state)};
  if (agent.state == State::down) return row;
  if (columns != Columns::block_times) {
    row.insert(row.end(), {fmt::format("{:.1f}", status.capacity), format_percent(status.share),
                           fmt::format("{:.1f} s", status.backlog), format_bytes(status.memory_used),
                           std::to_string(status.rounds), round_trips(agent.links)});
  }
  if (const BlockTimes& times = status.block_times; columns != Columns::load && times.count > 0) {
    row.insert(row.end(), {format_percent(agent.work_share), format_seconds(times.q1), format_seconds(times.median),
                           format_seconds(times.q3), format_seconds(times.max), format_percent(times.outliers)});
  }
  return row;
}

// A heading, then a line for each agent. Names are clipped if the table would be wider than `width`.
Lines agent_table(const Picture& picture, Columns columns, std::size_t width) {
  std::vector<Row> rows{{"agent", "state"}};
  if (columns != Columns::block_times)
    rows[0].insert(rows[0].end(), {"GFLOP/s", "share", "backlog", "memory", "rounds", "rtt ms"});
  if (columns != Columns::load) rows[0].insert(rows[0].end(), {"work", "block q1", "median", "q3", "max", "outliers"});
  for (const AgentPicture& agent : picture.agents) rows.push_back(row_of(agent, columns));
  const std::string alignment = "<<" + std::string(rows[0].size() - 2, '>');
  std::size_t name_width = 0;
  for (const Row& row : rows) name_width = std::max(name_width, width_of(row[0]));
  const std::size_t excess = minus_or_zero(width_of(table_lines(alignment, rows).front()), width);
  for (Row& row : rows) row[0] = clip(row[0], std::max(name_width_min, minus_or_zero(name_width, excess)));

  Lines lines;
  for (std::string& text : table_lines(alignment, rows)) {
    const AgentPicture* agent = lines.empty() ? nullptr : &picture.agents[lines.size() - 1];
    Line& line =
        lines.emplace_back(Line{.text = std::move(text), .tone = agent == nullptr ? Tone::heading : Tone::plain});
    if (agent != nullptr && agent->state >= State::silent) line.tone = Tone::warning;
    if (agent != nullptr && agent->state == State::down) line.text += ": " + agent->status.trouble;
  }
  return lines;
}

std::string caption_of(const AgreementPicture& agreement) {
  return fmt::format("{} agreement of {}, {:.0f} s ago: {} {}", agreement.is_for_job ? "a job's" : "standing",
                     format_count(agreement.curves.size(), "agent"), agreement.age,
                     agreement.settled ? "settled in" : "under way after", format_count(agreement.rounds, "round"));
}

// Every agent's ratio over the agreed one, and beside that their spread on a log scale.
Lines plot_lines(const AgreementPicture& agreement, const Viewpoint& viewpoint, std::size_t height) {
  constexpr std::size_t labels_width = 12;
  const std::size_t rows = height - 2;
  const std::size_t left_width = (viewpoint.width - labels_width) * 3 / 5;
  const double last_round = std::max(2.0, real(agreement.rounds));
  const double shown_rounds = std::lerp(1, last_round, viewpoint.revealed);

  TextPlot ratios(left_width, rows, {.left = 1, .right = last_round, .bottom = 0, .top = 2});
  for (const Curve& curve : agreement.curves) ratios.draw(curve.points, shown_rounds);
  std::vector<Point> exponents = agreement.spread;
  double highest = 1;
  for (Point& point : exponents) {
    point.value = std::max(std::log10(point.value), spread_exponent_min);
    highest = std::max(highest, std::ceil(point.value));
  }
  TextPlot spread(viewpoint.width - labels_width - left_width, rows,
                  {.left = 1, .right = last_round, .bottom = spread_exponent_min, .top = highest});
  spread.draw(exponents, shown_rounds);

  Lines lines{{.text = caption_of(agreement), .tone = Tone::heading}};
  const char* axis = viewpoint.has_unicode ? "│" : "|";
  for (std::size_t row = 0; row < rows; ++row) {
    const double up = 1 - (real(row) / real(rows - 1));
    const bool has_label = row == 0 || row == rows - 1 || 2 * row == rows - 1;
    lines.push_back(
        {fmt::format("{:>2}{}{}  {:>6}{}{}", has_label ? fmt::format("{:.0f}", 2 * up) : "", axis,
                     ratios.row(row, viewpoint.has_unicode),
                     has_label ? fmt::format("{:.0e}", std::pow(10, std::lerp(spread_exponent_min, highest, up))) : "",
                     axis, spread.row(row, viewpoint.has_unicode))});
  }
  lines.push_back({.text = fmt::format("   {:<{}}{:9}spread (log)", "ratio / agreed, by round", left_width, ""),
                   .tone = Tone::faint});
  return lines;
}

std::string line_of(const JobPicture& job) {
  constexpr std::size_t bar_width = 12;
  std::size_t rebuilt = 0;
  for (const Lane& lane : job.lanes) rebuilt += lane.blocks_rebuilt;
  const std::string bar(static_cast<std::size_t>(job.progress * bar_width), '#');
  const std::string state = job.state == JobState::running
                                ? fmt::format("[{:.<{}}] {:3.0f}%", bar, bar_width, 100 * job.progress)
                                : name_of(job.state);
  return fmt::format("{} {} {}{}{}", clock_time(job.started), state, job.title,
                     job.seconds > 0 ? ", " + format_seconds(job.seconds) : "",
                     rebuilt > 0 ? ", " + format_count(rebuilt, "block") + " rebuilt" : "");
}

Line line_of(const EventPicture& event) {
  return {.text = clock_time(event.time) + " " + event.sentence(),
          .tone = event.level == Level::warning ? Tone::warning : Tone::plain};
}

Lines job_lines(const Picture& picture, std::size_t height) {
  const auto running = std::ranges::count(picture.jobs, JobState::running, &JobPicture::state);
  Lines lines{{.text = fmt::format("jobs: {} running", running), .tone = Tone::heading}};
  for (const JobPicture& job : picture.jobs) lines.push_back({line_of(job)});
  lines.resize(height);
  return lines;
}

Lines matrix_lines(const Picture& picture, std::size_t height, std::size_t width) {
  if (picture.matrices.empty() || height == 0) return {};
  std::vector<Row> rows = matrix_rows(std::span(picture.matrices).first(std::min(picture.matrices.size(), height - 1)));
  rows[0][0] = rows.size() > picture.matrices.size()
                   ? "matrix"
                   : fmt::format("{} of {}", rows.size() - 1, picture.matrices.size());
  for (Row& row : rows) row[0] = clip(row[0], std::max(name_width_min, width / 4));
  Lines lines;
  // Without the column "transpose", the table fits 80 columns.
  constexpr std::ptrdiff_t left_out = 5;
  for (Row& row : rows) row.erase(row.begin() + left_out);
  for (std::string& text : table_lines(std::string(matrix_alignment).erase(left_out, 1), rows)) {
    const bool is_sound = lines.empty() || picture.matrices[lines.size() - 1].state == MatrixState::whole;
    lines.push_back({.text = std::move(text), .tone = is_sound ? Tone::plain : Tone::warning});
  }
  lines.front().tone = Tone::heading;
  return lines;
}

Lines event_lines(const Picture& picture, std::size_t height) {
  Lines lines{{.text = "events", .tone = Tone::heading}};
  const std::size_t shown = std::min(picture.events.size(), minus_or_zero(height, 1));
  for (const EventPicture& event : std::span(picture.events).last(shown)) lines.push_back(line_of(event));
  lines.resize(height);
  return lines;
}

struct Heights {
  std::size_t table = 0;
  std::size_t plot = 0;
  std::size_t jobs = 0;
  std::size_t matrices = 0;
  std::size_t events = 0;
};

// Divides the screen's `lines` among the sections, the most important first.
Heights share_out(std::size_t lines, std::size_t table_wanted, std::size_t matrices, bool has_plot) {
  Heights heights;
  const auto grow = [&](std::size_t& height, std::size_t least, std::size_t most) {
    if (height + lines < least) return;
    const std::size_t more = std::min(lines, minus_or_zero(most, height));
    height += more;
    lines -= more;
  };
  grow(heights.table, 1, std::min<std::size_t>(table_wanted, 7));
  if (has_plot) grow(heights.plot, plot_height_min, 7);
  grow(heights.events, 2, 4);
  grow(heights.jobs, 2, 2);
  if (matrices > 0) grow(heights.matrices, 2, 2);
  grow(heights.table, 1, std::min(table_wanted, heights.table + (lines * 2 / 3)));
  grow(heights.jobs, 2, 3);
  if (has_plot) grow(heights.plot, plot_height_min, std::min<std::size_t>(15, heights.plot + (lines / 2)));
  grow(heights.table, 1, table_wanted);
  grow(heights.jobs, 2, std::min<std::size_t>(7, heights.jobs + (lines / 3)));
  if (matrices > 0) grow(heights.matrices, 2, std::min(matrices + 1, heights.matrices + (lines / 2)));
  grow(heights.events, 1, SIZE_MAX);
  return heights;
}

void append(Lines& lines, std::span<const Line> more) { lines.insert(lines.end(), more.begin(), more.end()); }

}  // namespace

const AgreementPicture* Viewpoint::agreement_in(const Picture& picture) const {
  if (picture.agreements.empty()) return nullptr;
  return shows_job_agreement ? &picture.agreements.back() : &picture.agreements.front();
}

Screen draw_screen(const Picture& picture, const Viewpoint& viewpoint) {
  Lines table = agent_table(picture, Columns::all, SIZE_MAX);
  const bool has_all_columns = width_of(table.front().text) <= viewpoint.width;
  if (!has_all_columns)
    table = agent_table(picture, viewpoint.shows_block_times ? Columns::block_times : Columns::load, viewpoint.width);

  Screen screen;
  Lines& lines = screen.lines;
  lines.push_back({fmt::format("prorata {}: {}", clip(picture.cluster, viewpoint.width / 3), picture.headline())});
  for (const std::string& warning : picture.warnings) lines.push_back({.text = warning, .tone = Tone::warning});
  const AgreementPicture* agreement = viewpoint.width >= plot_width_min ? viewpoint.agreement_in(picture) : nullptr;
  const Heights heights = share_out(minus_or_zero(viewpoint.height, lines.size() + 1), table.size(),
                                    picture.matrices.size(), agreement != nullptr);

  screen.agents_shown = minus_or_zero(heights.table, 1);
  screen.first_agent = std::min(viewpoint.first_agent, picture.agents.size() - screen.agents_shown);
  lines.push_back(table.front());
  append(lines, std::span(table).subspan(1 + screen.first_agent, screen.agents_shown));
  if (agreement != nullptr && heights.plot > 0) append(lines, plot_lines(*agreement, viewpoint, heights.plot));
  append(lines, matrix_lines(picture, heights.matrices, viewpoint.width));
  append(lines, job_lines(picture, heights.jobs));
  append(lines, event_lines(picture, heights.events));

  std::string keys =
      fmt::format("q quit  a agree again  j {}", viewpoint.shows_job_agreement ? "standing" : "job's plot");
  if (!has_all_columns) keys += viewpoint.shows_block_times ? "  b load" : "  b block times";
  if (screen.agents_shown < picture.agents.size()) {
    keys += fmt::format("  arrows {}-{} of {}", screen.first_agent + 1, screen.first_agent + screen.agents_shown,
                        picture.agents.size());
  }
  lines.push_back({.text = keys, .tone = Tone::faint});
  lines.resize(std::min(lines.size(), viewpoint.height));
  for (Line& line : lines) line.text = clip(line.text, viewpoint.width);
  return screen;
}

std::string plain_report(const Picture& picture, double since) {
  Lines lines{{fmt::format("{} {}: {}", clock_time(picture.time), picture.cluster, picture.headline())}};
  for (const std::string& warning : picture.warnings) lines.push_back({"warning: " + warning});
  append(lines, agent_table(picture, Columns::all, SIZE_MAX));
  append(lines, matrix_lines(picture, SIZE_MAX, SIZE_MAX));
  for (const AgreementPicture& agreement : picture.agreements) lines.push_back({caption_of(agreement)});
  for (const JobPicture& job : picture.jobs) {
    if (job.state == JobState::running || job.started + job.seconds > since) lines.push_back({"job " + line_of(job)});
  }
  for (const EventPicture& event : picture.events) {
    if (event.first_seen > since) lines.push_back({"event " + line_of(event).text});
  }
  std::string text;
  for (const Line& line : lines) text += line.text + '\n';
  return text;
}

std::vector<Row> matrix_rows(std::span<const MatrixInfo> matrices) {
  std::vector<Row> rows{{"name", "shape", "type", "storage", "size", "transpose", "can lose", "state", "rebuilt"}};
  for (const MatrixInfo& matrix : matrices) {
    rows.push_back(
        {matrix.name, fmt::format("{} x {}", matrix.rows, matrix.columns),
         name_of_dtype(matrix.precision, matrix.is_complex),
         fmt::format("{}{}", matrix.nonzeros ? "sparse " : "", prorata::name_of(matrix.storage)),
         format_bytes(matrix.bytes), matrix.has_transpose ? "yes" : "no",
         matrix.can_lose < 0 ? "-" : std::to_string(matrix.can_lose),
         prorata::name_of(matrix.state) + (matrix.is_moving() ? fmt::format(" {:.0f}%", 100 * matrix.progress) : ""),
         matrix.rebuilt ? "yes" : "never"});
  }
  return rows;
}

}  // namespace prorata::monitor
