#include "tools/simulator/summary.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "base/statistics.hpp"
#include "base/text.hpp"

namespace prorata::simulator {
namespace {

using monitor::Json;

struct Column {
  const char* key;
  const char* heading;
  const char* meaning;
};

constexpr std::array<Column, 14> table_columns{{
    {"case", "case", "the variant of the scenario"},
    {"scheme", "scheme", "how the work is divided and coded"},
    {"interval", "interval", "only the jobs that arrived this far apart; all jobs where it is empty"},
    {"mean", "mean", "time from a job's arrival to its result, or until all agents have agreed"},
    {"median", "median", "half of the runs took no longer"},
    {"p90", "p90", "90% of them took no longer"},
    {"p99", "p99", "99% of them took no longer"},
    {"failed", "failed", "runs that never ended, which the times leave out"},
    {"coded", "coded", "the part of the result that had to be decoded"},
    {"storage", "storage", "what all nodes hold together, in multiples of the matrix"},
    {"survives", "survives", "how many nodes can be lost, whichever they are"},
    {"rounds", "rounds", "of consensus, until the agents had agreed"},
    {"bytes_per_agent", "sent by each", "bytes that one agent sent for the agreement"},
    {"error", "error", "the largest error of a claim, divided by the largest claim"},
}};

std::vector<Sample> samples_of(const Finding& finding, std::optional<double> interval) {
  std::vector<Sample> samples;
  for (const Run& run : finding.runs) {
    std::span<const Sample> rest = run.samples;
    for (const Phase& phase : finding.setting->arrivals) {
      if (!interval || phase.interval == *interval)
        std::ranges::copy(rest.first(phase.jobs), std::back_inserter(samples));
      rest = rest.subspan(phase.jobs);
    }
  }
  return samples;
}

// The node count beyond which the sink's link, which carries all of X to every node, takes longer than computing.
Json sink_bottleneck(const Case& setting, const JobShape& job) {
  if (setting.sink_bandwidth == infinity) return nullptr;
  double rows_per_second = 0;
  for (std::size_t node = 0; node < setting.nodes(); ++node)
    rows_per_second += 1 / setting.group(node).durations.at(0.5).mean() / real(setting.nodes());
  const double rows = real(job.rows_min + job.rows_max) / 2;
  const double alone = rows / rows_per_second;
  const double per_number = real(sizeof(double)) / setting.sink_bandwidth;
  const double for_x = real(job.depth) * real(job.columns) * per_number;
  const double for_a = job.is_stored ? 0 : rows * real(job.depth) * per_number;
  const double by_sending = (std::sqrt((for_a * for_a) + (4 * for_x * alone)) - for_a) / (2 * for_x);
  return std::max(1.0, std::min(by_sending, alone / (rows * real(job.columns) * per_number)));
}

void add_agreement(Json& result, const Case& setting, const AgreementFacts& facts) {
  Json claims = Json::array();
  std::span<const double> rest = facts.claims;
  for (const Group& group : setting.groups) {
    if (group.count == 0 || rest.empty()) continue;
    const auto [least, most] = std::ranges::minmax(rest.first(group.count));
    claims.push_back({{"name", group.name}, {"count", group.count}, {"least", least}, {"most", most}});
    rest = rest.subspan(group.count);
  }
  result.update({{"diameter", facts.diameter},
                 {"rounds", facts.rounds},
                 {"messages_per_agent", facts.messages_per_agent},
                 {"bytes_per_agent", facts.bytes_per_agent},
                 {"error", facts.error},
                 {"claims", claims}});
}

void add_costs(Json& result, const Finding& finding, std::span<const Sample> samples) {
  double coded = 0;
  double completed = 0;
  for (const Sample& sample : samples) {
    coded += sample.delay < infinity ? sample.coded : 0;
    completed += sample.delay < infinity ? 1 : 0;
  }
  double storage = 0;
  for (const Run& run : finding.runs) storage += run.storage / real(finding.runs.size());
  result.update(
      {{"coded", coded / std::max(completed, 1.0)},
       {"storage", storage},
       {"survives", std::ranges::min_element(finding.runs, {}, &Run::survives)->survives},
       {"sink_bottleneck_nodes", sink_bottleneck(*finding.setting, finding.setting->job.value_or(JobShape{}))}});
}

Json result_of(const Finding& finding, std::optional<double> interval) {
  const std::vector<Sample> samples = samples_of(finding, interval);
  const std::vector<double> delays = sorted_delays(finding, interval);
  Json result{{"case", finding.setting->label},
              {"scheme", finding.scheme->label},
              {"interval", interval ? Json(*interval) : Json()},
              {"nodes", finding.setting->nodes()},
              {"samples", samples.size()},
              {"failed", samples.size() - delays.size()}};
  result["mean"] =
      delays.empty() ? Json() : Json(std::accumulate(delays.begin(), delays.end(), 0.0) / real(delays.size()));
  for (const auto& [key, fraction] :
       {std::pair("median", 0.5), {"p90", 0.9}, {"p99", 0.99}, {"min", 0.0}, {"max", 1.0}})
    result[key] = delays.empty() ? Json() : Json(quantile(delays, fraction));
  if (finding.agreement) {
    add_agreement(result, *finding.setting, *finding.agreement);
  } else {
    add_costs(result, finding, samples);
  }
  return result;
}

std::string format_cell(std::string_view key, const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_number()) return key == "interval" ? "" : "-";
  if (value.is_number_integer()) return value.dump();
  const double number = value;
  if (key == "coded") return format_percent(number);
  if (key == "storage") return fmt::format("{:.2f}", number);
  if (key == "rounds") return fmt::format("{:.0f}", number);
  if (key == "error") return fmt::format("{:.1e}", number);
  return key == "bytes_per_agent" ? format_bytes(static_cast<std::size_t>(number)) : format_seconds(number);
}

}  // namespace

std::vector<double> sorted_delays(const Finding& finding, std::optional<double> interval) {
  std::vector<double> delays;
  for (const Sample& sample : samples_of(finding, interval)) {
    if (sample.delay < infinity) delays.push_back(sample.delay);
  }
  std::ranges::sort(delays);
  return delays;
}

Json summarise(const Scenario& scenario, std::span<const Finding> findings) {
  Json results = Json::array();
  for (const Finding& finding : findings) {
    results.push_back(result_of(finding, std::nullopt));
    std::set<double, std::greater<>> intervals;
    for (const Phase& phase : finding.setting->arrivals) intervals.insert(phase.interval);
    if (intervals.size() == 1) continue;
    for (const double interval : intervals) results.push_back(result_of(finding, interval));
  }
  return {{"title", scenario.title}, {"seed", scenario.seed}, {"results", results}};
}

std::vector<Row> table_of(const Json& summary) {
  const Json& results = summary.at("results");
  std::vector<Row> rows(results.size() + 1);
  for (const Column& column : table_columns) {
    const std::string key = column.key;
    const auto says_something = [&](const Json& result) {
      const Json value = result.value(key, Json());
      return !value.is_null() && !format_cell(key, value).empty() && (key != "failed" || value != 0);
    };
    if (std::ranges::none_of(results, says_something)) continue;
    rows.front().emplace_back(column.heading);
    for (std::size_t row = 1; row < rows.size(); ++row)
      rows[row].push_back(format_cell(key, results[row - 1].value(key, Json())));
  }
  return rows;
}

Json column_meanings() {
  Json meanings = Json::object();
  for (const Column& column : table_columns) meanings[column.heading] = column.meaning;
  return meanings;
}

std::vector<std::string> remarks_on(const Json& summary) {
  constexpr std::size_t groups_max = 12;
  std::vector<std::string> remarks;
  for (const Json& result : summary.at("results")) {
    const std::string label = result.at("case");
    std::vector<std::string> claims;
    for (const Json& group : result.value("claims", Json::array()))
      claims.push_back(fmt::format("{} {:.4g}", group.at("name").get<std::string>(), group.at("most").get<double>()));
    if (claims.size() > 1 && claims.size() <= groups_max)
      remarks.push_back(fmt::format("claims{}{}: {}", label.empty() ? "" : " in ", label, join(claims)));
    const Json nodes = result.value("sink_bottleneck_nodes", Json());
    if (nodes.is_null()) continue;
    std::string remark = fmt::format("beyond about {:.0f} such nodes, the sink's link takes longer than the computing",
                                     nodes.get<double>());
    if (std::ranges::count(remarks, remark) == 0) remarks.push_back(std::move(remark));
  }
  return remarks;
}

}  // namespace prorata::simulator
