#include "tools/simulator/studies/scenario_nodes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "config/cluster.hpp"
#include "config/units.hpp"
#include "consensus/rate_model.hpp"

namespace prorata::simulator {
namespace {

constexpr std::size_t agreeing_nodes_max = 100'000;

std::filesystem::path file_named(const Value& value, const std::filesystem::path& scenario) {
  if (scenario.empty()) value.refuse(value.key + ": only a scenario in a file can name other files");
  return scenario.parent_path() / expand_home(value.text());
}

class NodeReader {
 public:
  NodeReader(const Value& settings, const std::filesystem::path& path, Case& into) : settings_(settings), case_(into) {
    if (const Value* value = settings.find("measured")) {
      const std::filesystem::path file = file_named(*value, path);
      measured_ =
          parse_document(value->read([&](const std::string&) { return read_document_file(file); }), file.string());
    }
  }

  void read_list(const Value& list) {
    if (list.kind != Value::Kind::list || list.children.empty())
      list.refuse("'nodes' must list at least one group, each like '- {count: 8, capacity: 40}'");
    for (const Value& entry : list.children) {
      entry.expect_keys(
          std::vector<std::string>{"name", "count", "capacity", "durations", "bandwidth", "memory", "load", "backlog"},
          "a group of nodes");
      Group group{.name = fmt::format("group{}", case_.groups.size() + 1)};
      if (const Value* value = entry.find("name")) group.name = value->read(parse_name);
      if (const Value* value = entry.find("count")) group.count = read_count(*value, 0, agreeing_nodes_max);
      if (const Value* value = entry.find("capacity")) group.capacity = value->read(parse_gigaflops);
      if (const Value* value = entry.find("memory")) group.memory = value->read(parse_size);
      if (const Value* value = entry.find("load")) group.load = read_amount(*value);
      if (const Value* value = entry.find("backlog")) group.backlog = to_seconds(value->read(parse_duration));
      if (case_.job && group.load + group.backlog > 0)
        entry.refuse("'load' and 'backlog' are for an agreement; with a 'job', use 'arrivals'");
      add(std::move(group), entry);
    }
    if (case_.nodes() == 0) list.refuse("there are no nodes; give some group a 'count' above 0");
    const Value* overlay = settings_.find("overlay");
    const OverlayKind kind = overlay != nullptr ? overlay->read(parse_overlay_kind) : OverlayKind::exponential;
    if (overlay != nullptr && kind == OverlayKind::complete && case_.nodes() > limits::nodes)
      overlay->refuse(fmt::format("a complete overlay can have {} nodes; choose auto", limits::nodes));
    case_.overlay = generate_overlay(kind, case_.nodes());
  }

  void read_cluster(const ClusterConfig& cluster, const Value& place) {
    for (const NodeConfig& node : cluster.nodes) add({.name = node.name, .capacity = node.capacity.value_or(0)}, place);
    const Value* overlay = settings_.find("overlay");
    case_.overlay =
        overlay != nullptr ? generate_overlay(overlay->read(parse_overlay_kind), case_.nodes()) : cluster.overlay;
  }

  void require_measurements_used() const {
    const auto is_measured = [&](const Group& group) { return measurement_of(group.name) != nullptr; };
    if (measured_ && std::ranges::none_of(case_.groups, is_measured))
      settings_.require("measured")
          .refuse(
              "no group has the name of an agent that is up in this status; rename one after the agent that it is "
              "like");
  }

 private:
  [[nodiscard]] const Value* measurement_of(const std::string& name) const {
    if (!measured_) return nullptr;
    for (const Value& agent : measured_->require("agents").children) {
      if (agent.require("name").text() == name && agent.find("block_times") != nullptr) return &agent;
    }
    return nullptr;
  }

  void add(Group group, const Value& entry) {
    if (std::ranges::count(case_.groups, group.name, &Group::name) > 0)
      entry.refuse(fmt::format("the name {} is already used; each group needs its own", quote(group.name)));
    const std::size_t most = case_.job ? limits::nodes : agreeing_nodes_max;
    if (case_.nodes() + group.count > most)
      entry.refuse(fmt::format("there are more than {} nodes, the limit {} a 'job'; use fewer", most,
                               case_.job ? "with" : "without"));
    const Value* bandwidth = entry.find("bandwidth");
    group.bandwidth = bandwidth != nullptr ? bandwidth->read(parse_bandwidth) : case_.sink_bandwidth;
    read_speed(group, entry);
    for (std::size_t member = 1; member <= group.count; ++member) {
      case_.group_of.push_back(case_.groups.size());
      case_.names.push_back(group.count == 1 ? group.name : fmt::format("{}-{}", group.name, member));
    }
    case_.groups.push_back(std::move(group));
  }

  void read_speed(Group& group, const Value& entry) const {
    const Value* measurement = measurement_of(group.name);
    const Value* capacity = measurement != nullptr ? measurement->find("capacity") : settings_.find("capacity");
    if (group.capacity == 0 && capacity != nullptr) group.capacity = capacity->read(parse_gigaflops);
    const Value* durations = entry.find("durations") != nullptr ? entry.find("durations") : settings_.find("durations");
    if (case_.job && measurement != nullptr) {
      group.durations = read_block_times(measurement->require("block_times"));
      return;
    }
    if (group.capacity == 0 && (!case_.job || durations == nullptr)) {
      entry.refuse(fmt::format(
          "{} has no speed; give it or the scenario a 'capacity'{}, or name a 'measured' status that has it",
          quote(group.name), case_.job ? " or 'durations'" : ""));
    }
    if (!case_.job) return;
    std::optional<double> row_seconds;
    if (group.capacity > 0) row_seconds = work_of(1, case_.job->depth, case_.job->columns) / (group.capacity * 1e9);
    group.durations = durations != nullptr ? read_durations(*durations, row_seconds)
                                           : DurationModel{.least = {.shift = row_seconds.value_or(0)}};
  }

  const Value& settings_;
  Case& case_;
  std::optional<Value> measured_;
};

}  // namespace

std::size_t read_count(const Value& value, std::size_t least, std::size_t most) {
  return value.read([&](const std::string& text) { return parse_count(text, least, most); });
}

double read_amount(const Value& value) {
  const double amount = value.read(parse_number);
  if (amount < 0 || amount > 1e12) value.refuse(value.key + ": this takes a number from 0 to 1e12");
  return amount;
}

std::optional<std::size_t> read_nodes(const Value& settings, const std::filesystem::path& path, Case& into) {
  const Value* list = settings.find("nodes");
  const Value* file = settings.find("cluster");
  if (list != nullptr && file != nullptr &&
      settings.defaults != nullptr) {  // a case's own key overrides the other, inherited one
    if (list == settings.defaults->find("nodes")) list = nullptr;
    if (file == settings.defaults->find("cluster")) file = nullptr;
  }
  if ((list == nullptr) == (file == nullptr))
    settings.refuse(
        "give either 'nodes', a list of groups like '- {count: 8, capacity: 40}', or 'cluster', a cluster file");
  NodeReader reader(settings, path, into);
  std::optional<std::size_t> tolerate;
  if (list != nullptr) {
    reader.read_list(*list);
  } else {
    const std::filesystem::path cluster_file = file_named(*file, path);
    const ClusterConfig cluster = file->read([&](const std::string&) { return load_cluster(cluster_file); });
    reader.read_cluster(cluster, *file);
    tolerate = cluster.tolerate;
  }
  reader.require_measurements_used();
  return tolerate;
}

}  // namespace prorata::simulator
