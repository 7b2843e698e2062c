#include "tools/simulator/report.hpp"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/statistics.hpp"
#include "sink/formats/delimited.hpp"

namespace prorata::simulator {
namespace {

using monitor::Json;

constexpr std::size_t points_max = 200;  // in a series

Json plot(const std::string& title, const char* x, const char* y) {
  return {{"title", title}, {"x", x}, {"y", y}, {"series", Json::array()}};
}

void add_series(Json& plot, const std::string& name, const Json& points) {
  plot["series"].push_back({{"name", name}, {"points", points}});
}

void plot_agreement(const Case& setting, const AgreementFacts& facts, Json& plots) {
  std::map<std::size_t, Json> curves;
  for (const Step& step : facts.steps) {
    if (step.round % divide_up(facts.errors.size(), points_max) == 0)
      curves[step.node].push_back({step.seconds, step.claim});
  }
  Json claims = plot(setting.label, "seconds", "claim");
  for (const auto& [node, points] : curves) add_series(claims, setting.names[node], points);
  Json points = Json::array();
  for (std::size_t round = 1; round < facts.errors.size(); round += divide_up(facts.errors.size(), points_max))
    points.push_back({round, facts.errors[round]});
  Json errors = plot(setting.label, "round", "largest error");
  errors["log"] = true;
  add_series(errors, "error", points);
  plots.insert(plots.end(), {claims, errors});
}

// The mean over the repetitions, and over neighbouring jobs if there are many.
Json delays_by_job(const Finding& finding) {
  const std::size_t jobs = finding.runs.front().samples.size();
  const std::size_t width = divide_up(jobs, points_max);
  Json points = Json::array();
  for (std::size_t first = 0; first < jobs; first += width) {
    double sum = 0;
    for (const Run& run : finding.runs) {
      for (std::size_t job = first; job < std::min(first + width, jobs); ++job) sum += run.samples[job].delay;
    }
    points.push_back({first + 1, sum / real(std::min(width, jobs - first) * finding.runs.size())});
  }
  return points;
}

void plot_jobs(std::span<const Finding> of_case, Json& plots) {
  const std::string& label = of_case.front().setting->label;
  Json distribution = plot(label, "seconds", "fraction of jobs done");
  Json history = plot(label, "job", "mean seconds");
  history["log"] = true;
  for (const Finding& finding : of_case) {
    const std::vector<double> delays = sorted_delays(finding);
    const double completed = real(delays.size()) / real(finding.runs.size() * finding.runs.front().samples.size());
    Json points = Json::array();
    for (std::size_t point = 0; point < points_max && !delays.empty(); ++point) {
      const double fraction = real(point) / points_max;
      points.push_back({quantile(delays, fraction), fraction * completed});
    }
    add_series(distribution, finding.scheme->label, points);
    add_series(history, finding.scheme->label, delays_by_job(finding));
  }
  const bool is_stream = of_case.front().runs.front().samples.size() > 1;
  distribution["log_x"] = is_stream;
  plots.push_back(distribution);
  if (is_stream) plots.push_back(history);
}

void plot_across_cases(const Json& results, const char* key, const char* y, Json& plots) {
  Json series = Json::object();
  for (const Json& result : results) {
    if (result.contains(key) && result.at("interval").is_null())
      series[result.at("scheme").get<std::string>()].push_back(Json::array({result.at("case"), result.at(key)}));
  }
  Json across = plot("", "case", y);
  for (const auto& [name, points] : series.items()) add_series(across, name, points);
  if (!series.empty()) plots.push_back(across);
}

}  // namespace

std::string format_report(const Json& summary, std::span<const Finding> findings) {
  Json plots = Json::array();
  if (findings.front().setting != findings.back().setting) {
    plot_across_cases(summary.at("results"), "mean", "mean seconds", plots);
    plot_across_cases(summary.at("results"), "rounds", "rounds", plots);
    plot_across_cases(summary.at("results"), "bytes_per_agent", "bytes sent by each agent", plots);
  }
  while (!findings.empty()) {
    const Finding& first = findings.front();
    const std::size_t schemes = first.setting->schemes.size();
    if (first.agreement) {
      plot_agreement(*first.setting, *first.agreement, plots);
    } else {
      plot_jobs(findings.first(schemes), plots);
    }
    findings = findings.subspan(schemes);
  }
  const Json contents{{"title", summary.at("title")},
                      {"table", table_of(summary)},
                      {"columns", column_meanings()},
                      {"remarks", remarks_on(summary)},
                      {"plots", plots}};
  std::string data;  // with '<' escaped, so that no name can close the <script> element
  for (const char letter : monitor::json_text(contents)) data += letter == '<' ? "\\u003c" : std::string(1, letter);
  std::string text(page());
  constexpr std::string_view place = R"(id="data">)";
  return text.insert(text.find(place) + place.size(), data);
}

void write_traces(AtomicFile& file, std::span<const Finding> findings) {
  file.write("case,scheme,repetition,job,arrival,seconds,coded,node,round,claim\n");
  for (const Finding& finding : findings) {
    const std::string start = text_cell(finding.setting->label) + "," + text_cell(finding.scheme->label);
    std::string text;
    for (std::size_t repetition = 0; repetition < finding.runs.size(); ++repetition) {
      std::size_t job = 0;
      for (const auto& [arrival, delay, coded] : finding.runs[repetition].samples)
        text += fmt::format("{},{},{},{},{},{},,,\n", start, repetition + 1, ++job, arrival, delay, coded);
    }
    for (const auto& [node, seconds, round, claim] : finding.agreement.value_or(AgreementFacts{}).steps)
      text +=
          fmt::format("{},1,,,{},,{},{},{}\n", start, seconds, text_cell(finding.setting->names[node]), round, claim);
    file.write(text);
  }
}

}  // namespace prorata::simulator
