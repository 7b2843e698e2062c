#include <fmt/core.h>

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
#include "tools/launch/fleet.hpp"
#include "tools/launch/remote.hpp"
#include "tools/monitor/json.hpp"

namespace prorata::cli {
namespace {

using launch::NodeOutcome;
using monitor::Json;

constexpr double default_wait_seconds = 60;
constexpr std::size_t request_bytes_max = 64 * mebibyte;

std::vector<NodeOutcome> carry_out(launch::Order order, const ClusterConfig& cluster, const Options& options) {
  if (options.ssh.empty()) throw InputError("--ssh is empty; name a command, or leave the flag out");
  std::vector<const NodeConfig*> nodes;
  for (const std::string& name : options.nodes) {
    const NodeConfig* node = &cluster.node_called(name);
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
  if (nodes.empty())
    std::ranges::transform(cluster.nodes, std::back_inserter(nodes), [](const NodeConfig& node) { return &node; });
  return launch::carry_out(order, cluster, nodes, options.ssh);
}

void print_outcomes(const std::vector<NodeOutcome>& results, const std::optional<ClusterStatus>& status, bool as_json) {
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
    print_json({{"settled", status && status->settled},
                {"nodes", nodes},
                {"warnings", status ? status->warnings : std::vector<std::string>()}});
    return;
  }
  if (std::ranges::none_of(results, [](const NodeOutcome& result) { return result.outcome.pid > 0; }))
    rows.front().resize(2);
  fmt::print("{}", format_table("<<><<", rows));
  if (!status) return;
  fmt::print("\n");
  print_status(*status, false);
}

void require_success(const std::vector<NodeOutcome>& results, std::string_view verb, bool as_json) {
  std::string failures;
  for (const auto& [node, is_remote, outcome] : results) {
    if (outcome.failed)
      failures += fmt::format("\n  {} at {}: {}", node->name, node->address.text(), printable(outcome.detail));
  }
  if (failures.empty()) return;
  print_outcomes(results, std::nullopt, as_json);
  throw ClusterError(fmt::format("could not {} every agent; mend this and run the command again:{}", verb, failures));
}

}  // namespace

void up(const Options& options) {
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  cluster.require_consent_to_exposure();
  warn(cluster.warnings);
  Client client = Client::connect(options.cluster_file());  // first, so that a missing key starts no agent
  const std::vector<NodeOutcome> results = carry_out(launch::Order::start, cluster, options);
  require_success(results, "start", options.json);
  std::optional<ClusterStatus> status;
  try {
    const Interactive interactive(client);
    std::vector<std::string> awaited(results.size());
    std::ranges::transform(results, awaited.begin(), [](const NodeOutcome& result) { return result.node->name; });
    status = client.wait_until_settled(options.wait_seconds.value_or(default_wait_seconds), awaited);
  } catch (const ClusterError&) {
    print_outcomes(results, std::nullopt, options.json);  // the outcomes say where the logs are
    throw;
  }
  print_outcomes(results, status, options.json);
}

void down(const Options& options) {
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  const std::vector<NodeOutcome> results = carry_out(launch::Order::stop, cluster, options);
  require_success(results, "stop", options.json);
  print_outcomes(results, std::nullopt, options.json);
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
