#include "tools/cli/output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/system/process.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "compute/kernels/storage.hpp"
#include "tools/monitor/screen.hpp"

namespace prorata::cli {

using monitor::Json;
using monitor::to_json;

void print_json(const Json& json) { fmt::print("{}\n", monitor::json_text(json)); }

void print_check(const ClusterConfig& cluster, const OverlayReport& overlay, bool as_json) {
  Json nodes = Json::array();
  std::vector<Row> rows{{"node", "address", "sends to"}};
  for (std::size_t i = 0; i < cluster.nodes.size(); ++i) {
    std::vector<std::string> links;
    for (const std::size_t to : cluster.overlay.links[i]) links.push_back(cluster.nodes[to].name);
    const NodeConfig& node = cluster.nodes[i];
    nodes.push_back({{"name", node.name}, {"address", node.address.text()}, {"sends_to", links}});
    rows.push_back({node.name, node.address.text(), join(links)});
  }
  if (as_json) {
    print_json({{"name", cluster.name},
                {"tolerate", cluster.tolerate},
                {"diameter", overlay.diameter},
                {"rounds", overlay.rounds ? Json(*overlay.rounds) : Json()},
                {"nodes", nodes},
                {"warnings", cluster.warnings}});
    return;
  }
  fmt::print("{}\n{} is valid: {}, tolerate {}, diameter {}, {} {} to converge\n", format_table("<<<", rows),
             cluster.file, format_count(cluster.nodes.size(), "node"), cluster.tolerate, overlay.diameter,
             overlay.rounds ? "about" : "more than",
             format_count(overlay.rounds.value_or(overlay.rounds_max), "round"));
}

void print_status(const ClusterStatus& status, bool as_json) {
  Json agents = Json::array();
  std::vector<Row> rows{{"agent", "address", "GFLOP/s", "share", "jobs", "memory", "device", "state"}};
  std::size_t up = 0;
  for (const AgentStatus& agent : status.agents) {
    agents.push_back(monitor::to_json(agent));
    up += agent.up ? 1 : 0;
    rows.push_back(
        agent.up ? Row{agent.name, agent.address, fmt::format("{:.2f}", agent.capacity), format_percent(agent.share),
                       std::to_string(agent.jobs),
                       format_bytes(agent.memory_used) + " of " + format_bytes(agent.memory_budget),
                       fmt::format("{} ({})", agent.device, agent.device_name.empty() ? agent.simd : agent.device_name),
                       fmt::format("up{}{}", monitor::remark_on(agent.storing),
                                   agent.file_differs ? "; its file differs" : "")}
                 : Row{agent.name, agent.address, "-", "-", "-", "-", "-", "down: " + agent.trouble});
  }
  if (as_json) {
    print_json({{"settled", status.settled}, {"agents", agents}, {"warnings", status.warnings}});
  } else {
    fmt::print("{}\n{} of {} up, {}\n", format_table("<<>>>><<", rows), up, status.agents.size(),
               status.settled ? "settled" : "not settled");
  }
  warn(status.warnings);
}

void print_product(const Report& report, const char* type, const std::vector<std::size_t>& shape,
                   const std::string& file, bool as_json) {
  Json agents = Json::array();
  std::vector<Row> rows{{"agent", "share", "rows", "time"}};
  for (const AgentReport& agent : report.agents) {
    agents.push_back({{"name", agent.name},
                      {"share", agent.share},
                      {"rows_computed", agent.rows_computed},
                      {"seconds", agent.seconds}});
    rows.push_back({agent.name, format_percent(agent.share), std::to_string(agent.rows_computed),
                    agent.rows_computed > 0 ? fmt::format("{:.3f} s", agent.seconds) : "-"});
  }
  const Timing& spent = report.timing;
  Json timing = Json::object();
  std::vector<std::string> stages;
  for (const auto& [stage, seconds] : {std::pair("agreeing", spent.agreeing),
                                       {"sending", spent.sending},
                                       {"computing", spent.computing},
                                       {"receiving", spent.receiving},
                                       {"checking", spent.checking}}) {
    timing[stage] = seconds;
    stages.push_back(fmt::format("{} {:.3f} s", stage, seconds));
  }
  if (as_json) {
    print_json({{"shape", shape},
                {"dtype", type},
                {"seconds", report.seconds},
                {"timing", timing},
                {"bottleneck", report.bottleneck.empty() ? Json() : Json(report.bottleneck)},
                {"rows_rebuilt", report.rows_rebuilt},
                {"faulty", report.faulty},
                {"agents", agents},
                {"warnings", report.warnings}});
    return;
  }
  fmt::print("{}\n{}: {} {} in {:.3f} s, checked; {} rebuilt from parity\n", format_table("<>>>", rows),
             printable(file), shape.empty() ? "one" : fmt::format("{}", fmt::join(shape, " x ")), type, report.seconds,
             format_count(report.rows_rebuilt, "row"));
  fmt::print("{}\n", fmt::join(stages, ", "));
  if (!report.bottleneck.empty()) fmt::print("{}\n", report.bottleneck);
}

void print_stored(const MatrixInfo& matrix, std::span<const std::string> warnings, bool as_json) {
  if (as_json) {
    Json json = to_json(matrix);
    json["warnings"] = std::vector(warnings.begin(), warnings.end());
    print_json(json);
    return;
  }
  fmt::print("stored {}: {} x {} {}{}{}{} in {}; it can lose {}\n", quote(matrix.name), matrix.rows, matrix.columns,
             name_of(matrix.storage, matrix.is_complex),
             matrix.nonzeros ? fmt::format(" (sparse, {})", format_count(*matrix.nonzeros, "non-zero")) : "",
             matrix.storage == storage_of(matrix.precision)
                 ? ""
                 : fmt::format(" with {} products", name_of_dtype(matrix.precision, matrix.is_complex)),
             matrix.has_transpose ? " and its transpose" : "", format_bytes(matrix.bytes),
             format_count(static_cast<std::size_t>(matrix.can_lose), "agent"));
}

void print_list(std::span<const MatrixInfo> matrices, bool as_json) {
  Json listed = Json::array();
  for (const MatrixInfo& matrix : matrices) listed.push_back(to_json(matrix));
  if (as_json) {
    print_json({{"matrices", listed}});
  } else {
    fmt::print("{}", matrices.empty() ? "no matrices are stored\n"
                                      : format_table(monitor::matrix_alignment, monitor::matrix_rows(matrices)));
  }
}

void print_rebalanced(const Rebalanced& done, bool as_json) {
  if (as_json) {
    Json json = to_json(done.matrix);
    json.update({{"blocks", done.blocks},
                 {"blocks_moved", done.blocks_moved},
                 {"bytes_moved", done.bytes_moved},
                 {"blocks_rebuilt", done.blocks_rebuilt},
                 {"warnings", done.warnings}});
    print_json(json);
    return;
  }
  const std::string moved = done.blocks_moved == 0 ? "nothing had to move"
                                                   : fmt::format("moved {} of {} ({}), and rebuilt {} from parity",
                                                                 done.blocks_moved, format_count(done.blocks, "block"),
                                                                 format_bytes(done.bytes_moved), done.blocks_rebuilt);
  fmt::print("{}: {}; it can lose {}\n", quote(done.matrix.name), moved,
             format_count(static_cast<std::size_t>(done.matrix.can_lose), "agent"));
}

void print_drained(const std::string& node, const Drained& done, bool as_json) {
  if (as_json) {
    Json matrices = Json::array();
    for (const MatrixInfo& matrix : done.matrices) matrices.push_back(to_json(matrix));
    print_json(
        {{"node", node}, {"matrices", matrices}, {"bytes_moved", done.bytes_moved}, {"warnings", done.warnings}});
    return;
  }
  if (!done.matrices.empty()) {
    print_list(done.matrices, false);
    fmt::print("\n");
  }
  fmt::print("moved {}; {} is safe to stop, and takes no blocks until it is restarted\n",
             format_bytes(done.bytes_moved), quote(node));
}

void print_removed(const std::string& name, bool as_json) {
  if (as_json) {
    print_json({{"removed", name}});
  } else {
    fmt::print("removed {}\n", quote(name));
  }
}

void warn(std::span<const std::string> warnings) {
  static_cast<void>(std::fflush(stdout));
  for (const std::string& warning : warnings)
    fmt::print(stderr, "{}{}\n", are_errors_journalled() ? "<4>" : "prorata: warning: ", warning);
}

}  // namespace prorata::cli
