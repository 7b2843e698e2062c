#include "agent/daemon/metrics.hpp"

#include <fmt/format.h>

#include <limits>

namespace prorata {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char byte : value) {
    if (byte == '\\' || byte == '"' || byte == '\n') text += '\\';
    text += byte == '\n' ? 'n' : byte;
  }
  return text + '"';
}

class Exposition {
 public:
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("prorata_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  // `suffix` is labels in braces, or the rest of the name.
  void sample(double value, std::string_view suffix = "") { text += fmt::format("{}{} {}\n", name_, suffix, value); }

  void gauge(std::string_view name, std::string_view help, double value) {
    family(name, "gauge", help);
    sample(value);
  }

  void counter(std::string_view name, std::string_view help, double value) {
    family(name, "counter", help);
    sample(value);
  }

  std::string text;

 private:
  std::string name_;
};

void add_block_times(Exposition& out, const BlockTimes& times, const WorkMeter::Totals& totals) {
  out.family("block_seconds", "summary", "Time to compute one block; the quantiles are of recent batches.");
  for (const auto& [quantile, seconds] :
       {std::pair(0.25, times.q1), {0.5, times.median}, {0.75, times.q3}, {1.0, times.max}}) {
    out.sample(times.count > 0 ? seconds : std::numeric_limits<double>::quiet_NaN(),
               fmt::format("{{quantile=\"{}\"}}", quantile));
  }
  out.sample(totals.seconds, "_sum");
  out.sample(real(totals.blocks), "_count");
  out.gauge("block_outliers_ratio", "Recent block times beyond 1.5 interquartile ranges from a quartile.",
            times.outliers);
}

void add_matrices(Exposition& out, const Agent& agent) {
  const auto sample = [&](const std::string& name, double value) {
    out.sample(value, fmt::format("{{{}}}", label("matrix", name)));
  };
  out.family("matrix_can_lose", "gauge",
             "Further agents that a stored matrix could lose; only from the two agents that look after them.");
  for (const auto& [name, margin] : agent.maintenance().margins()) sample(name, margin);
  out.family("matrix_rebuilt", "gauge", "Whether any block of a stored matrix was ever rebuilt from parity.");
  std::map<std::string, bool> rebuilt;
  std::map<std::string, double> moved;
  for (const auto& [key, entry] : agent.store().entries()) {
    if (!entry.removed) rebuilt[entry.name] |= entry.was_rebuilt;
    if (const std::optional<double> fraction = agent.jobs().fraction_moved(entry)) moved[entry.name] = *fraction;
  }
  for (const auto& [name, is_rebuilt] : rebuilt) sample(name, is_rebuilt ? 1 : 0);
  out.family("matrix_moved_ratio", "gauge",
             "How far this agent has got with a repair or a rebalancing that is under way.");
  for (const auto& [name, fraction] : moved) sample(name, fraction);
}

}  // namespace

std::string format_metrics(const Agent& agent, const Accelerator* accelerator, const std::string& cluster,
                           const std::string& node) {
  const Status status = agent.status();
  Exposition out;
  out.family("agent_info", "gauge", "Which agent this is.");
  out.sample(
      1, fmt::format("{{{},{},{}}}", label("cluster", cluster), label("node", node), label("kernel", status.kernel)));
  out.family("device_info", "gauge", "What it computes on.");
  out.sample(1, fmt::format("{{{},{}}}", label("device", status.device), label("name", status.device_name)));
  if (accelerator != nullptr) {
    out.gauge("device_block_bytes", "Blocks in the device's memory.", real(accelerator->blocks().bytes()));
    out.counter("device_copied_bytes_total", "Blocks copied to the device.",
                real(accelerator->blocks().bytes_copied()));
  }
  out.gauge("members", "Agents in its view of the cluster, itself included.", real(status.members.size()));
  out.gauge("settled", "Whether the standing agreement has finished.", status.settled ? 1 : 0);
  out.gauge("agreement_rounds", "Rounds of the standing agreement.", real(status.rounds));
  out.gauge("share_ratio", "Its standing share of the work.", status.share);
  out.gauge("capacity_flops", "The floating-point operations a second that it claims by.", status.capacity);
  out.gauge("backlog_seconds", "Queued work.", status.backlog);
  out.gauge("open_jobs", "Jobs that it holds.", real(status.jobs));
  out.gauge("memory_used_bytes", "Memory held for blocks and jobs.", real(status.memory_used));
  out.gauge("memory_budget_bytes", "Memory that it may hold.", real(status.memory_budget));
  out.counter("operations_total", "Floating-point operations for jobs.", agent.totals().work);
  out.counter("rejected_messages_total", "Messages and connections that it refused.", real(status.rejected_messages));
  add_block_times(out, status.block_times, agent.totals());
  add_matrices(out, agent);
  out.family("link_round_trip_seconds", "gauge", "The latest round trip to an out-neighbour.");
  for (const auto& [peer, round_trip] : agent.links()) {
    if (round_trip) out.sample(to_seconds(*round_trip), fmt::format("{{{}}}", label("peer", peer)));
  }
  return std::move(out.text);
}

}  // namespace prorata
