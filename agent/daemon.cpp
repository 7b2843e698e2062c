#include "agent/daemon.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <csignal>

#include "agent/agent.hpp"
#include "agent/calibration.hpp"
#include "agent/workers.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "config/machine.hpp"
#include "wire/codec.hpp"
#include "wire/net/identity.hpp"
#include "wire/net/network.hpp"

namespace prorata {
namespace {

Instant now() { return std::chrono::steady_clock::now(); }

// By default glibc maps and unmaps every received piece, and faulting it in costs more than receiving it.
void keep_message_buffers_mapped() {
  mallopt(M_MMAP_THRESHOLD, 4 * mebibyte);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 12 * mebibyte);  // NOLINT(concurrency-mt-unsafe)
}

void listen(Network& network, const NodeConfig& node) {
  try {
    const std::vector<Address> bound = network.listen(node.listen);
    if (!node.listen.is_loopback() && std::ranges::all_of(bound, &Address::is_loopback)) {
      spdlog::warn("{} stands for loopback here, so other machines cannot reach this agent; give it a 'listen' address",
                   node.listen.host);
    }
  } catch (const Error& error) {
    throw Error(
        fmt::format("{}: {} cannot listen on {}: {}", node.place, quote(node.name), node.listen.text(), error.what()));
  }
}

RateModel rates_of(const NodeConfig& node, std::size_t threads) {
  if (node.capacity) return RateModel::pinned(*node.capacity * 1e9);
  return RateModel(measure_rates(threads, std::min(real(threads) * node.cpu_limit, usable_cpu())));
}

AgentSettings settings_of(const ClusterConfig& cluster, const NodeConfig& node) {
  const std::size_t threads = node.threads.value_or(std::min(usable_cores(), limits::threads));
  return {.self = {.name = node.name, .address = node.address.text(), .incarnation = fresh_identity()},
          .roster = cluster.roster(),
          .rates = rates_of(node, threads),
          .memory_budget = node.memory.value_or(usable_memory() / 2),
          .threads = threads,
          .kernel = blas_kernel_name()};
}

class Daemon {
 public:
  Daemon(Network& network, std::string cluster_name, const AgentSettings& settings, double cpu_limit)
      : network_(network),
        cluster_name_(std::move(cluster_name)),
        self_{.name = settings.self.name, .id = settings.self.incarnation},
        agent_(settings, now()),
        workers_(settings.threads, cpu_limit, [&network] { network.wake(); }) {}

  void run() {
    for (;;) {
      for (NetworkEvent& event : network_.wait(step())) {
        if (std::holds_alternative<Signalled>(event)) return;
        if (auto* received = std::get_if<Received>(&event)) deliver(*received);
      }
      if (const std::optional<Batch> batch = workers_.take_finished()) agent_.finish_batch(*batch, now());
    }
  }

 private:
  Instant step() {
    Agent::Effects effects = agent_.step(now());
    for (const auto& [to, message] : effects.send) {
      if (const auto* sink = std::get_if<std::uint64_t>(&to)) {
        network_.reply(route_of_sink(*sink, lane_of(message)), frames_of(message));
      } else {
        network_.send({.address = std::get<std::string>(to), .route = ""}, frames_of(message));
      }
    }
    if (effects.compute) workers_.start(std::move(*effects.compute));
    for (const auto& [level, text] : effects.log) {
      spdlog::log(level == LogLine::Level::warning ? spdlog::level::warn : spdlog::level::info, "{}", text);
    }
    return effects.wake_at;
  }

  void deliver(Received& received) {
    try {
      agent_.receive(decode(received.frames.header.span(), std::move(received.frames.payload), cluster_name_), now());
    } catch (const Malformed& error) {
      agent_.count_rejection(error.what(), now());
    } catch (const Incompatible& error) {
      agent_.count_rejection(error.what(), now());
      // The header alone tells the peer who we are. Only the listening side answers, so this cannot bounce.
      if (!received.link.address.empty()) return;
      const Refusal refusal{.job = {}, .reason = Refusal::Reason::incompatible, .text = ""};
      network_.reply(received.link.route, frames_of({.sender = self_, .clock = 0, .body = refusal, .payload = {}}));
    }
  }

  [[nodiscard]] Frames frames_of(const Message& message) const {
    return {.header = Bytes::own(encode(message, cluster_name_)), .payload = message.payload};
  }

  Network& network_;
  std::string cluster_name_;
  Sender self_;
  Agent agent_;
  Workers workers_;
};

}  // namespace

void run_agent(const ClusterConfig& cluster, std::size_t node_index) {
  const NodeConfig& node = cluster.nodes.at(node_index);
  keep_message_buffers_mapped();
  use_single_threaded_blas();
  Network network;
  network.watch_signals({SIGTERM, SIGINT});
  listen(network, node);
  test_blas();
  const AgentSettings settings = settings_of(cluster, node);
  spdlog::info("{} listens on {}: {}, OpenBLAS kernel {}, {:.3g} GFLOP/s {}, {} of memory", quote(node.name),
               node.listen.text(), format_count(settings.threads, "thread"), settings.kernel,
               settings.rates.rate() / 1e9, node.capacity ? "declared" : "measured",
               format_bytes(settings.memory_budget));
  Daemon(network, cluster.name, settings, node.cpu_limit).run();
  spdlog::info("stopped");
}

}  // namespace prorata
