#include "tools/simulator/studies/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/limits.hpp"
#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "config/cluster.hpp"
#include "config/units.hpp"
#include "consensus/water_filling.hpp"
#include "tools/simulator/studies/scenario_nodes.hpp"

namespace prorata::simulator {
namespace {

using Words = std::vector<std::string>;
using Kind = Scheme::Kind;

constexpr std::size_t rows_max = 1'000'000;
constexpr std::size_t samples_max = 1'000'000;  // jobs times repetitions
constexpr std::size_t cases_max = 100;
constexpr double seconds_max = 1e6;

// In the order of Scheme::Kind.
const Words& scheme_names() {
  static const Words names{"agreement",     "prorata",  "uncoded",     "proportional", "dynamic",
                           "replication",   "mds",      "global",      "spinner",      "spinner-remapped",
                           "checksum-grid", "one-shot", "queue-based", "algorithm-1",  "algorithm-1-by-consensus"};
  return names;
}

std::span<const Value> items_of(const Value* list) {
  if (list == nullptr) return {};
  return list->kind == Value::Kind::list ? std::span(list->children) : std::span(list, 1);
}

double read_time(const Value& value) {
  const double seconds = to_seconds(value.read(parse_duration));
  if (seconds > seconds_max)
    value.refuse(fmt::format("{}: this takes a time of at most {:g} s", value.key, seconds_max));
  return seconds;
}

void read_links(const Value& links, Case& into) {
  links.expect_keys(Words{"delay", "jitter", "loss", "bandwidth"}, "'links'");
  if (const Value* value = links.find("delay")) into.network.delay = from_seconds(read_time(*value));
  if (const Value* value = links.find("jitter")) into.network.jitter = from_seconds(read_time(*value));
  if (const Value* value = links.find("loss"))
    into.network.loss = value->read([](const std::string& text) { return parse_ratio(text, 0.9); });
  if (const Value* value = links.find("bandwidth")) into.sink_bandwidth = value->read(parse_bandwidth);
}

JobShape read_job(const Value& job) {
  job.expect_keys(Words{"rows", "depth", "columns", "stored"}, "'job'");
  const Value& rows = job.require("rows");
  const bool is_range = rows.kind == Value::Kind::list && rows.children.size() == 2;
  JobShape shape{.rows_min = read_count(is_range ? rows.children.front() : rows, 1, rows_max)};
  shape.rows_max = is_range ? read_count(rows.children.back(), shape.rows_min, rows_max) : shape.rows_min;
  if (const Value* value = job.find("depth")) shape.depth = read_count(*value, 1, limits::dimension);
  if (const Value* value = job.find("columns")) shape.columns = read_count(*value, 1, limits::dimension);
  if (const Value* value = job.find("stored")) shape.is_stored = value->read(parse_flag);
  if (is_range && shape.is_stored)
    rows.refuse("a stored matrix has one number of rows; give that, or add 'stored: false'");
  return shape;
}

Phase read_phase(const Value& entry) {
  entry.expect_keys(Words{"jobs", "interval", "regular"}, "'arrivals'");
  const Value* regular = entry.find("regular");
  const Value* interval = entry.find("interval");
  return {.jobs = read_count(entry.require("jobs"), 1, samples_max),
          .interval = interval != nullptr ? read_time(*interval) : 0,
          .is_regular = regular != nullptr && regular->read(parse_flag)};
}

Fault read_fault(const Value& entry, const Case& into) {
  entry.expect_keys(Words{"kind", "node", "at", "for", "speed"}, "a fault");
  if (!into.job) entry.refuse("faults need a 'job'; add one, or remove them");
  const Words kinds{"kill", "freeze", "slow"};
  Fault fault{
      .kind = static_cast<Fault::Kind>(std::ranges::find(kinds, entry.require("kind").choose(kinds)) - kinds.begin()),
      .node = static_cast<std::size_t>(std::ranges::find(into.names, entry.require("node").choose(into.names)) -
                                       into.names.begin())};
  if (fault.kind == Fault::Kind::kill) entry.expect_keys(Words{"kind", "node", "at"}, "a kill");
  if (fault.kind == Fault::Kind::freeze) entry.expect_keys(Words{"kind", "node", "at", "for"}, "a freeze");
  if (fault.kind == Fault::Kind::slow) fault.speed = entry.require("speed").read(parse_fraction);
  if (const Value* value = entry.find("at")) fault.from = read_time(*value);
  if (const Value* value = entry.find("for")) fault.until = fault.from + read_time(*value);
  return fault;
}

void read_parameters(const Value& entry, std::size_t nodes, Scheme& scheme) {
  Words keys{"name", "label"};
  const auto take = [&](const char* key) { return entry.find(keys.emplace_back(key)); };
  const bool has_subtasks =
      scheme.kind == Kind::global || scheme.kind == Kind::spinner || scheme.kind == Kind::spinner_remapped;
  if (has_subtasks || scheme.kind == Kind::mds || scheme.kind == Kind::replication) {
    const Value* k = take("k");
    if (k == nullptr)
      entry.refuse(fmt::format("this scheme needs 'k', the nodes that suffice; write it like {{name: {}, k: {}}}",
                               scheme_names()[static_cast<std::size_t>(scheme.kind)], divide_up(nodes, 2)));
    scheme.k = read_count(*k, 1, nodes);
  }
  if (has_subtasks) {
    const Value* subtasks = take("subtasks");
    scheme.subtasks = subtasks != nullptr ? read_count(*subtasks, 1, limits::nodes) : nodes;
  }
  if (scheme.kind == Kind::prorata) {
    const Value* k = take("k");
    scheme.k = k != nullptr ? read_count(*k, 1, Code::data_max) : Code::data_max;
    if (const Value* value = take("tolerate")) scheme.tolerate = read_count(*value, 0, Code::parity_max);
    if (const Value* value = take("ignore_backlog")) scheme.ignores_backlog = value->read(parse_flag);
    if (const Value* value = take("learns")) scheme.learns = value->read(parse_flag);
  }
  if (const Value* value = scheme.kind == Kind::one_shot ? take("barrier") : nullptr)
    scheme.has_barrier = value->read(parse_flag);
  if (entry.kind == Value::Kind::map) entry.expect_keys(keys, "this scheme");
}

Scheme read_scheme(const Value& entry, const Case& into, std::size_t tolerate) {
  const Words& names = scheme_names();
  const std::string& name = (entry.kind == Value::Kind::map ? entry.require("name") : entry).choose(names);
  Scheme scheme{
      .kind = static_cast<Kind>(std::ranges::find(names, name) - names.begin()), .label = name, .tolerate = tolerate};
  if ((scheme.kind == Kind::agreement) == into.job.has_value())
    entry.refuse(into.job ? "an agreement is simulated alone; remove it, or the 'job'"
                          : "this scheme needs a 'job'; add one, such as 'job: {rows: 10000, depth: 1000}'");
  if (const auto side = static_cast<std::size_t>(std::sqrt(real(into.nodes())));
      scheme.kind == Kind::checksum_grid && (side < 2 || side * side != into.nodes()))
    entry.refuse(fmt::format("a grid needs a square number of nodes from 4 on, and there are {}", into.nodes()));
  read_parameters(entry, into.nodes(), scheme);
  if (const Value* value = entry.find("label")) scheme.label = value->read(parse_name);
  if (std::ranges::count(into.schemes, scheme.label, &Scheme::label) > 0)
    entry.refuse(fmt::format("there is already a scheme {}; give this one a 'label'", quote(scheme.label)));
  return scheme;
}

Case read_case(const Value& settings, const std::filesystem::path& path) {
  Case into;
  into.network.delay = 100us;
  if (const Value* value = settings.find("label")) into.label = value->read(parse_name);
  if (const Value* value = settings.find("links")) read_links(*value, into);
  if (const Value* value = settings.find("job")) into.job = read_job(*value);
  std::size_t tolerate = read_nodes(settings, path, into).value_or(1);
  if (const Value* value = settings.find("tolerate")) tolerate = read_count(*value, 0, Code::parity_max);

  if (const Value* value = settings.find("demand")) into.demand = read_amount(*value);
  const auto has_load = [](const Group& group) { return group.load > 0 && group.count > 0; };
  if (into.demand == 0 && std::ranges::none_of(into.groups, has_load)) into.demand = 1;
  const Value* tolerance = settings.find("tolerance");
  into.tolerance = tolerance != nullptr ? tolerance->read([](const std::string& text) { return parse_ratio(text, 1); })
                                        : job_tolerance;

  std::size_t jobs = 0;
  for (const Value& entry : items_of(settings.find("arrivals"))) {
    if (!into.job) entry.refuse("arrivals need a 'job'; add one, or remove them");
    jobs += into.arrivals.emplace_back(read_phase(entry)).jobs;
    if (jobs > samples_max) entry.refuse(fmt::format("there are more than {} jobs; ask for fewer", samples_max));
  }
  if (into.arrivals.empty()) into.arrivals.emplace_back();
  if (const Value* value = settings.find("repetitions"))
    into.repetitions = read_count(*value, 1, samples_max / std::max<std::size_t>(jobs, 1));
  for (const Value& entry : items_of(settings.find("faults"))) into.faults.push_back(read_fault(entry, into));

  const Value usual = settings.in_place(into.job ? "prorata" : "agreement");
  const std::span<const Value> schemes = items_of(settings.find("schemes"));
  for (const Value& entry : schemes.empty() ? items_of(&usual) : schemes)
    into.schemes.push_back(read_scheme(entry, into, tolerate));
  return into;
}

}  // namespace

Scenario load_scenario(const std::filesystem::path& path) {
  const std::filesystem::path file = expand_home(path);
  return parse_scenario(read_document_file(file), file);
}

Scenario parse_scenario(const std::string& text, const std::filesystem::path& path) {
  Words keys{"label", "nodes",  "cluster",   "measured", "capacity", "durations", "overlay", "tolerate",
             "links", "demand", "tolerance", "job",      "arrivals", "faults",    "schemes", "repetitions"};
  const Words case_keys = keys;
  keys.insert(keys.end(), {"title", "seed", "cases"});
  Value root = parse_document(text, path.string());
  root.expect_keys(keys, "a scenario");
  Scenario scenario{.title = printable(path.filename().string()), .cases = {}};
  if (const Value* value = root.find("title")) scenario.title = value->read(parse_name);
  if (const Value* value = root.find("seed")) scenario.seed = read_count(*value, 0, std::size_t{1} << 53);

  const auto cases = std::ranges::find(root.children, "cases", &Value::key);
  if (cases != root.children.end() && cases->kind != Value::Kind::list)
    cases->refuse("'cases' must be a list; begin each with '- label:'");
  for (Value& settings : cases != root.children.end() ? std::span(cases->children) : std::span<Value>()) {
    settings.expect_keys(case_keys, "a case");
    const Value& label = settings.require("label");
    if (scenario.cases.size() == cases_max)
      label.refuse(fmt::format("there are more than {} cases; split the file", cases_max));
    if (std::ranges::count(scenario.cases, label.text(), &Case::label) > 0)
      label.refuse("this label is already used; each case needs its own");
    settings.defaults = &root;
    scenario.cases.push_back(read_case(settings, path));
  }
  if (scenario.cases.empty()) scenario.cases.push_back(read_case(root, path));
  return scenario;
}

}  // namespace prorata::simulator
