#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/numbers.hpp"
#include "base/system/files.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "prorata/client.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/rolling_restart.hpp"
#include "tools/launch/fleet.hpp"
#include "tools/launch/remote.hpp"
#include "tools/monitor/json.hpp"
#include "wire/net/keys.hpp"

namespace prorata::cli {
namespace {

using launch::NodeOutcome;
using monitor::Json;

constexpr double default_wait_seconds = 60;
constexpr std::size_t request_bytes_max = 64 * mebibyte;

constexpr std::size_t names_shown_max = 8;

using Nodes = std::vector<const NodeConfig*>;

Nodes chosen_nodes(const ClusterConfig& cluster, const Options& options) {
  if (options.ssh.empty()) throw InputError("--ssh is empty; name a command, or leave the flag out");
  Nodes nodes;
  for (const std::string& name : options.nodes) {
    const NodeConfig* node = &cluster.node_called(name);
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
  if (nodes.empty())
    std::ranges::transform(cluster.nodes, std::back_inserter(nodes), [](const NodeConfig& node) { return &node; });
  return nodes;
}

std::vector<std::string> names_of(const Nodes& nodes) {
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), &NodeConfig::name);
  return names;
}

std::string quoted_list(std::vector<std::string> names) {
  for (std::string& name : names) name = quote(name);
  return join_some(names, names_shown_max);
}

void print_outcomes(const std::vector<NodeOutcome>& results, const std::optional<ClusterStatus>& status, bool as_json,
                    const std::vector<std::string>& warnings = {}) {
  Json nodes = Json::array();
  std::vector<Row> rows{{"node", "state", "pid", "log", ""}};
  for (const auto& [node, is_remote, outcome] : results) {
    nodes.push_back({{"name", node->name},
                     {"remote", is_remote},
                     {"state", outcome.state},
                     {"pid", outcome.pid},
                     {"log", outcome.log},
                     {"detail", outcome.detail}});
    rows.push_back({node->name, printable(outcome.state), outcome.pid > 0 ? std::to_string(outcome.pid) : "",
                    printable(outcome.log), outcome.failed ? "" : printable(outcome.detail)});
  }
  if (as_json) {
    print_json(
        {{"settled", status && status->settled}, {"nodes", nodes}, {"warnings", status ? status->warnings : warnings}});
    return;
  }
  if (std::ranges::none_of(results, [](const NodeOutcome& result) { return result.outcome.pid > 0; }))
    rows.front().resize(2);
  fmt::print("{}", format_table("<<><<", rows));
  if (!status) return;
  fmt::print("\n");
  print_status(*status, false);
}

void require_success(const std::vector<NodeOutcome>& results, std::string_view verb) {
  std::string failures;
  for (const auto& [node, is_remote, outcome] : results) {
    if (outcome.failed)
      failures += fmt::format("\n  {} at {}: {}", node->name, node->address.text(), printable(outcome.detail));
  }
  if (failures.empty()) return;
  throw ClusterError(fmt::format("could not {} every agent; mend this and run the command again:{}", verb, failures));
}

// Restarts the agents that were running before, and notes that in their outcomes. Returns warnings.
std::vector<std::string> restart_in_turn(Client& client, const ClusterConfig& cluster,
                                         std::vector<NodeOutcome>& results, const Options& options) {
  std::vector<std::string> warnings;
  for (NodeOutcome& result : results) {
    if (result.outcome.state == "started") continue;
    const std::vector<std::string> moved = spare_node(client, result.node->name, warnings);
    throw_if_interrupted();
    for (const launch::Order order : {launch::Order::stop, launch::Order::start}) {
      result = launch::carry_out(order, cluster, {result.node}, options.ssh).front();
      require_success(results, "restart");
    }
    result.outcome.state = "restarted";
    client.wait_until_settled(options.wait_seconds.value_or(default_wait_seconds), {result.node->name});
    restore_matrices(client, moved, warnings);
  }
  return warnings;
}

// A client without a key, or of another version, must still be able to stop the agents.
StopForecast forecast_for(const Nodes& nodes, const Options& options) {
  try {
    return Client::connect(options.cluster_file()).forecast_stop(names_of(nodes));
  } catch (const ClusterError&) {
    return {};
  }
}

std::vector<std::string> losses_in(const StopForecast& forecast) {
  const std::string cause = fmt::format("{} {} no state directory", quoted_list(forecast.nodes_without_state),
                                        forecast.nodes_without_state.size() == 1 ? "has" : "have");
  std::vector<std::string> losses;
  if (!forecast.lost.empty())
    losses.push_back(fmt::format("{}, so stopping loses {} for good", cause, quoted_list(forecast.lost)));
  if (!forecast.weakened.empty()) {
    losses.push_back(fmt::format("{}, so stopping loses some blocks of {}, which must be rebuilt from parity", cause,
                                 quoted_list(forecast.weakened)));
  }
  return losses;
}

}  // namespace

void up(const Options& options) {
  ClusterConfig cluster = load_cluster(options.cluster_file());
  cluster.require_consent_to_exposure();
  const Nodes nodes = chosen_nodes(cluster, options);
  Client client = Client::connect(options.cluster_file());  // first, so that a missing key starts no agent
  if (cluster.keys) static_cast<void>(AllowList(cluster.keys.value_or(""), cluster.warnings));
  warn(cluster.warnings);
  launch::Archives archives(options.archives);
  std::vector<NodeOutcome> results =
      launch::carry_out(launch::Order::start, cluster, nodes, options.ssh, options.install ? &archives : nullptr);
  ClusterStatus status;
  try {
    require_success(results, "start");
    const Interactive interactive(client);
    const double wait = options.wait_seconds.value_or(default_wait_seconds);
    status = client.wait_until_settled(wait, names_of(nodes));
    if (options.restart) {
      const std::vector<std::string> warnings = restart_in_turn(client, cluster, results, options);
      status = client.wait_until_settled(wait, names_of(nodes));
      status.warnings.insert(status.warnings.end(), warnings.begin(), warnings.end());
    }
  } catch (const ClusterError&) {
    print_outcomes(results, std::nullopt, options.json);  // the outcomes say where the logs are
    throw;
  }
  print_outcomes(results, status, options.json);
}

void down(const Options& options) {
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  const Nodes nodes = chosen_nodes(cluster, options);
  const StopForecast forecast = forecast_for(nodes, options);
  std::vector<std::string> warnings = losses_in(forecast);
  if (!options.nodes.empty() && !forecast.unusable.empty()) {
    const std::string harm =
        fmt::format("without {}, {} cannot be used", quoted_list(names_of(nodes)), quoted_list(forecast.unusable));
    if (!options.force) {
      throw ClusterError(
          fmt::format("nothing was stopped, since {}; first run 'prorata drain' on each node, or bring the absent ones "
                      "back, or else add --force{}{}",
                      harm, warnings.empty() ? "" : "\n  ", join(warnings, "\n  ")));
    }
    warnings.push_back(harm);
  }
  warn(warnings);
  const std::vector<NodeOutcome> results = launch::carry_out(launch::Order::stop, cluster, nodes, options.ssh);
  const auto was_stopped = [](const NodeOutcome& result) { return result.outcome.state == "stopped"; };
  if (!forecast.is_known && std::ranges::any_of(results, was_stopped)) {
    warnings.emplace_back(
        "no agent answered before it was stopped, so it is not known what that did to stored matrices");
    warn(std::span(warnings).last(1));
  }
  print_outcomes(results, std::nullopt, options.json, warnings);
  require_success(results, "stop");
}

void drain(const Options& options) {
  const std::string node = load_cluster(options.cluster_file()).node_called(options.node).name;
  Client client = Client::connect(options.cluster_file());
  const Drained done = [&] {
    const Interactive interactive(client);
    return client.drain(node);
  }();
  warn(done.warnings);
  print_drained(node, done, options.json);
}

void obey(const Options& /*options*/) {
  const auto print_empty_line = [] {
    fmt::print("\n");
    static_cast<void>(std::fflush(stdout));
  };
  print_empty_line();  // tells the other end that ssh has logged in
  fmt::print("{}\n", launch::obey(read_standard_input(request_bytes_max), print_empty_line));
}

}  // namespace prorata::cli
