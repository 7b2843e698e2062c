#include "tools/monitor/screen.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "tools/monitor/headline.hpp"
#include "tools/monitor/load_lines.hpp"
#include "tools/monitor/short_names.hpp"
#include "tools/monitor/text_plot.hpp"

namespace prorata::monitor {
namespace {

using Lines = std::vector<Line>;

constexpr std::size_t name_width_min = 8;
constexpr std::size_t plot_height_min = 5;
constexpr std::size_t plot_width_min = 40;
constexpr double spread_exponent_min = -6;

enum class Columns : std::uint8_t { load, block_times, all, history };

// With the date, unless that is the same as at `now`.
std::string clock_time(double time, double now) {
  const auto local = [](double seconds) {
    const auto whole = static_cast<std::time_t>(seconds);
    std::tm fields{};
    localtime_r(&whole, &fields);
    return fields;
  };
  const std::tm then = local(time);
  const std::tm today = local(now);
  return then.tm_yday == today.tm_yday && then.tm_year == today.tm_year ? fmt::format("{:%T}", then)
                                                                        : fmt::format("{:%F %T}", then);
}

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

Row heading_of(Columns columns) {
  if (columns == Columns::history) return {"agent", "busy", "", "traffic", "", "memory", ""};
  Row row{"agent", "state"};
  if (columns != Columns::block_times)
    row.insert(row.end(), {"GFLOP/s", "share", "busy", "backlog", "memory", "rounds", "rtt ms"});
  if (columns == Columns::all) row.emplace_back("traffic");
  if (columns != Columns::load) row.insert(row.end(), {"work", "block q1", "median", "q3", "max", "outliers"});
  return row;
}

Row row_of(const Picture& picture, std::size_t index, Columns columns, Sparklines style) {
  const AgentPicture& agent = picture.agents[index];
  const AgentStatus& status = agent.status;
  Row row{status.name, std::string(name_of(agent.state)) + remark_on(status.storing)};
  if (agent.state == State::down) return row;
  if (status.device != "cpu") row.back() += " on " + status.device;  // a column would not fit a narrow terminal
  if (columns == Columns::history) {
    row = agent_history_cells(picture, index, style);
    row.insert(row.begin(), status.name);
    return row;
  }
  const std::optional<AgentLoad>& load = picture.load.now.agents.at(index);
  if (columns != Columns::block_times) {
    row.insert(row.end(), {fmt::format("{:.1f}", status.capacity), format_percent(status.share),
                           format_utilisation(load), fmt::format("{:.1f} s", status.backlog),
                           format_bytes(status.memory_used), std::to_string(status.rounds), round_trips(agent.links)});
  }
  if (columns == Columns::all) row.push_back(format_traffic(load));
  if (const BlockTimes& times = status.block_times; columns != Columns::load && times.count > 0) {
    row.insert(row.end(), {format_percent(agent.work_share), format_seconds(times.q1), format_seconds(times.median),
                           format_seconds(times.q3), format_seconds(times.max), format_percent(times.outliers)});
  }
  return row;
}

// Shortens the first cell of each row but the heading.
void shorten_names(std::vector<Row>& rows, std::size_t width) {
  const auto first_cell = [](const Row& row) { return row.front(); };
  const std::vector<std::string> names =
      short_names(std::vector(rows.begin() + 1, rows.end()), first_cell, std::max(name_width_min, width));
  for (std::size_t row = 1; row < rows.size(); ++row) rows[row].front() = names[row - 1];
}

// A heading, then a line for each agent. Names are shortened if the table would be wider than `width`.
Lines agent_table(const Picture& picture, Columns columns, std::size_t width, Sparklines style = {}) {
  std::vector<Row> rows{heading_of(columns)};
  for (std::size_t agent = 0; agent < picture.agents.size(); ++agent)
    rows.push_back(row_of(picture, agent, columns, style));
  const std::string alignment = columns == Columns::history ? "<<><><>" : "<<" + std::string(rows[0].size() - 2, '>');
  std::size_t name_width = 0;
  for (const Row& row : rows) name_width = std::max(name_width, width_of(row[0]));
  const std::size_t table_width = width_of(std::ranges::max(table_lines(alignment, rows), {}, width_of));
  shorten_names(rows, minus_or_zero(name_width, minus_or_zero(table_width, width)));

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

std::string line_of(const JobPicture& job, double now) {
  constexpr std::size_t bar_width = 12;
  std::size_t rebuilt = 0;
  for (const Lane& lane : job.lanes) rebuilt += lane.blocks_rebuilt;
  const std::string bar(static_cast<std::size_t>(job.progress * bar_width), '#');
  const std::string state = job.state == JobState::running
                                ? fmt::format("[{:.<{}}] {:3.0f}%", bar, bar_width, 100 * job.progress)
                                : name_of(job.state);
  std::vector<std::string> facts{fmt::format("{} {} {}", clock_time(job.started, now), state, job.title)};
  facts.push_back(job.count > 1 ? fmt::format("{} times, {} each", job.count, format_seconds(job.mean_seconds))
                                : format_seconds(job.seconds));
  if (!job.lost.empty()) facts.push_back("lost " + join(job.lost, " and "));
  if (rebuilt > 0 && job.count == 1) facts.push_back(format_count(rebuilt, "block") + " rebuilt");
  if (!job.client.empty()) facts.push_back("for " + job.client);
  return join(facts);
}

Line line_of(const EventPicture& event, double now) {
  return {.text = clock_time(event.time, now) + " " + event.sentence(),
          .tone = event.level == Level::warning ? Tone::warning : Tone::plain};
}

Lines job_lines(const Picture& picture, std::size_t height) {
  const auto running = std::ranges::count(picture.jobs, JobState::running, &JobPicture::state);
  Lines lines{{.text = fmt::format("jobs: {} running", running), .tone = Tone::heading}};
  for (const JobPicture& job : picture.jobs) lines.push_back({line_of(job, picture.time)});
  lines.resize(height);
  return lines;
}

Lines matrix_lines(const Picture& picture, std::size_t height, std::size_t width) {
  if (picture.matrices.empty() || height == 0) return {};
  std::vector<Row> rows = matrix_rows(std::span(picture.matrices).first(std::min(picture.matrices.size(), height - 1)));
  rows[0][0] = rows.size() > picture.matrices.size()
                   ? "matrix"
                   : fmt::format("{} of {}", rows.size() - 1, picture.matrices.size());
  shorten_names(rows, width / 4);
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
  for (const EventPicture& event : std::span(picture.events).last(shown)) lines.push_back(line_of(event, picture.time));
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

// What is always shown.
Lines leading_lines(const Picture& picture, const Viewpoint& viewpoint) {
  constexpr std::size_t labels_width = 26;
  const Headline headline = headline_of(picture);
  Lines lines{{.text = fmt::format("prorata {}: {}", clip(picture.cluster, viewpoint.width / 4), headline.text),
               .tone = headline.health == Health::good ? Tone::plain : Tone::warning}};
  for (const std::string& warning : picture.warnings) lines.push_back({.text = warning, .tone = Tone::warning});
  // These lines stay when the cluster is idle, so that the screen does not jump.
  std::vector<std::string> load = load_summary(picture.load);
  if (load.empty()) load = {"idle", ""};
  for (std::string& text : load) lines.push_back({std::move(text)});
  if (!viewpoint.shows_history) return lines;
  const Sparklines style{std::max<std::size_t>(1, minus_or_zero(viewpoint.width, labels_width)), viewpoint.has_unicode};
  const std::size_t first = lines.size();
  for (std::string& text : cluster_history_lines(picture.load, style))
    lines.push_back({.text = std::move(text), .tone = lines.size() == first ? Tone::heading : Tone::plain});
  return lines;
}

Lines history_table(const Picture& picture, const Viewpoint& viewpoint) {
  constexpr std::size_t other_width = 47;
  const std::size_t width = std::max<std::size_t>(1, minus_or_zero(viewpoint.width, other_width) / 3);
  return agent_table(picture, Columns::history, viewpoint.width, {width, viewpoint.has_unicode});
}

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
  if (viewpoint.shows_history) table = history_table(picture, viewpoint);

  Screen screen{.lines = leading_lines(picture, viewpoint)};
  Lines& lines = screen.lines;
  const bool has_plot = viewpoint.width >= plot_width_min && !viewpoint.shows_history;
  const AgreementPicture* agreement = has_plot ? viewpoint.agreement_in(picture) : nullptr;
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
      fmt::format("q quit  h history  a agree  j {}", viewpoint.shows_job_agreement ? "standing" : "job's plot");
  if (!has_all_columns) keys += viewpoint.shows_block_times ? "  b load" : "  b blocks";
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
  Lines lines{
      {fmt::format("{} {}: {}", clock_time(picture.time, picture.time), picture.cluster, headline_of(picture).text)}};
  for (std::string& text : load_summary(picture.load)) lines.push_back({std::move(text)});
  for (const std::string& warning : picture.warnings) lines.push_back({"warning: " + warning});
  append(lines, agent_table(picture, Columns::all, SIZE_MAX));
  append(lines, matrix_lines(picture, SIZE_MAX, SIZE_MAX));
  for (const AgreementPicture& agreement : picture.agreements) lines.push_back({caption_of(agreement)});
  for (const JobPicture& job : picture.jobs) {
    if (job.state == JobState::running || job.started + job.seconds > since)
      lines.push_back({"job " + line_of(job, picture.time)});
  }
  for (const EventPicture& event : picture.events) {
    if (event.first_seen > since) lines.push_back({"event " + line_of(event, picture.time).text});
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
