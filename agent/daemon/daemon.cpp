#include "agent/daemon/daemon.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <csignal>

#include "agent/agent.hpp"
#include "agent/daemon/device_worker.hpp"
#include "agent/daemon/disk_worker.hpp"
#include "agent/daemon/hardware.hpp"
#include "agent/daemon/metrics.hpp"
#include "agent/daemon/presence.hpp"
#include "agent/daemon/priority.hpp"
#include "agent/daemon/reload.hpp"
#include "agent/daemon/service_manager.hpp"
#include "agent/daemon/start_report.hpp"
#include "agent/daemon/workers.hpp"
#include "base/mappings.hpp"
#include "base/text.hpp"
#include "compute/kernels/device.hpp"
#include "config/start_settings.hpp"
#include "wire/codec.hpp"
#include "wire/net/http_server.hpp"
#include "wire/net/identity.hpp"
#include "wire/net/network.hpp"
#include "wire/net/own_keys.hpp"
#include "wire/net/routes.hpp"

namespace prorata {
namespace {

constexpr Duration spare_memory_life = 1s;

Instant now() { return std::chrono::steady_clock::now(); }

// By default glibc maps and unmaps every received piece, and faulting it in costs more than receiving it.
void keep_message_buffers_mapped() {
  mallopt(M_MMAP_THRESHOLD, 4 * mebibyte);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 12 * mebibyte);  // NOLINT(concurrency-mt-unsafe)
}

void mask_reload_signal(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(how, &signals, nullptr);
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

AgentSettings settings_of(const ClusterConfig& cluster, const NodeConfig& node, const Hardware& hardware) {
  return {.self = {.name = node.name, .address = node.address.text(), .incarnation = fresh_identity()},
          .roster = cluster.roster(),
          .rates = hardware.rates(node),
          .memory_budget = hardware.memory_budget(node),
          .threads = hardware.threads(),
          .kernel = blas_kernel_name(),
          .file_digest = cluster.digest(),
          .maintenance = cluster.maintenance(),
          .start_digests = start_digests(node),
          .simd = simd_target_name(),
          .stores = node.stores,
          .device = device_text(node.device),
          .device_name = hardware.accelerator() != nullptr ? hardware.accelerator()->info().name : ""};
}

ClusterConfig with_options(ClusterConfig cluster, const DaemonOptions& options) {
  if (cluster.keys && options.keys) cluster.keys = options.keys;
  return cluster;
}

// Lets `up` and `down` find an agent that does not serve yet.
std::optional<Presence> announce_start(const ClusterConfig& cluster, const NodeConfig& node) {
  try {
    return Presence(starting_id(cluster, node));
  } catch (const Error&) {
    return std::nullopt;  // another agent of this node runs, which listen() will report
  }
}

// Throws Malformed unless the sender is who its key says. A client gets the name and the rights of that key.
void authenticate(const Received& received, Sender& sender) {
  if (!received.holder) return;
  if (!sender.name.empty()) {
    require(*received.holder == KeyHolder::node(sender.name), "a sender that speaks as its key's holder");
    return;
  }
  require(received.holder->role == Role::client, "a sender that speaks as its key's holder");
  require(sender.id == bound_to_key(sender.id, received.key), "a sink id that belongs to the sender's key");
  sender.client = printable(received.holder->word);
  sender.is_read_only = received.is_read_only;
}

class Daemon {
 public:
  Daemon(Network& network, ClusterConfig cluster, const DaemonOptions& options, const Hardware& hardware,
         const AgentSettings& settings, const std::optional<StateDirectory>& state, std::optional<Restored> restored)
      : network_(network),
        cluster_(std::move(cluster)),
        options_(options),
        hardware_(hardware),
        self_{.name = settings.self.name, .id = settings.self.incarnation},
        agent_(settings, now(), std::move(restored)),
        service_(!options.is_attached),
        workers_(settings.threads, node().cpu_limit, node().nice, [&network] { network.wake(); }) {
    if (hardware.accelerator() != nullptr) device_.emplace(*hardware.accelerator(), [&network] { network.wake(); });
    if (state) disk_.emplace(*state, [&network] { network.wake(); });
    agent_.note_keys(network_.keys_digest());
    if (const std::optional<Address> address = node().metrics) serve_metrics(*address);
    try {
      presences_.emplace_back(agent_id(cluster_, node()));
      presences_.emplace_back(origin_id(cluster_, node()));
    } catch (const Error& error) {
      spdlog::warn("'prorata down' will not find this agent: {}", error.what());
    }
  }

  void run() {
    service_.ready();
    while (!is_stopping_) {
      for (NetworkEvent& event : network_.wait(step())) std::visit([this](auto& happened) { handle(happened); }, event);
      collect_batch();
      if (!disk_) continue;
      for (const auto& [order, failure] : disk_->take_finished()) agent_.finish_disk_order(order, failure, now());
    }
    service_.stopping();
    send(agent_.farewell());
  }

 private:
  [[nodiscard]] const NodeConfig& node() const { return cluster_.node_called(self_.name); }

  void serve_metrics(const Address& address) {
    try {
      metrics_.emplace(network_, address, [this](const HttpRequest& request) -> HttpResponse {
        if (request.path != "/metrics") return {.status = 404, .body = "there is only /metrics\n"};
        return {.content_type = metrics_content_type,
                .body = format_metrics(agent_, hardware_.accelerator(), cluster_.name, self_.name)};
      });
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {} cannot serve metrics on {}: {}", node().place, quote(self_.name), address.text(),
                              error.what()));
    }
  }

  Instant step() {
    const Instant started = now();
    agent_.note_time_of_day(
        std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch()));
    Agent::Effects effects = agent_.step(started);
    send(effects.send);
    const bool computes_here = effects.compute && effects.is_batch_brief && node().cpu_limit >= 1 && node().nice == 0;
    if (effects.compute && !computes_here) start_batch(std::move(*effects.compute), effects.batch_seconds);
    if (device_) device_->preload(std::move(effects.preload));
    for (DiskOrder& order : effects.disk) {
      if (disk_) disk_->start(std::move(order));
    }
    for (const auto& [level, text] : effects.log) {
      spdlog::log(level == Level::warning ? spdlog::level::warn : spdlog::level::info, "{}", text);
    }
    service_.show_share(agent_.share(), agent_.view().members.size());
    if (agent_.jobs().size() > 0) last_busy_ = started;
    keep_spare_mappings(started - last_busy_ < spare_memory_life ? agent_.jobs().working_reserve() : 0);
    if (started >= dismiss_callers_at_) {
      for (const Presence& presence : presences_) presence.dismiss_callers();
      dismiss_callers_at_ = started + 1s;
    }
    if (computes_here) {
      multiply(*effects.compute);
      agent_.finish_batch(*effects.compute, now());
      send(agent_.take_envelopes());
    }
    const Instant wake_at = std::min(effects.wake_at, service_.feed_watchdog(started));
    return computes_here && agent_.jobs().size() > 0 ? started : wake_at;
  }

  void start_batch(Batch batch, double seconds) {
    if (device_ && device_->accelerator().can_multiply(batch)) {
      device_->start(std::move(batch), seconds, now());
    } else {
      workers_.start(std::move(batch));
    }
  }

  void collect_batch() {
    if (const std::optional<Batch> batch = workers_.take_finished()) agent_.finish_batch(*batch, now());
    const std::optional<DeviceWorker::Finished> finished = device_ ? device_->take_finished(now()) : std::nullopt;
    if (!finished) return;
    finished->failure ? agent_.fail_batch(*finished->failure, now()) : agent_.finish_batch(finished->batch, now());
  }

  void send(const std::vector<Envelope>& envelopes) {
    for (const auto& [to, message] : envelopes) {
      if (const auto* sink = std::get_if<std::uint64_t>(&to)) {
        if (const std::optional<std::string> route = sink_routes_.to(*sink, lane_of(message)))
          network_.reply(*route, frames_of(message));
      } else {
        const std::string route = lane_of(message) == Lane::bulk ? own_routes_.of(Lane::bulk) : "";
        network_.send({.to = std::get<Contact>(to), .route = route}, frames_of(message));
      }
    }
  }

  void handle(Received& received) {
    try {
      Message message = decode(received.frames.header.span(), std::move(received.frames.payload), cluster_.name,
                               network_.integrity());
      authenticate(received, message.sender);
      if (message.sender.name.empty()) sink_routes_.note(message.sender.id, received.link.route, received.key);
      agent_.receive(message, now());
      // The answers to List and Inspect can be long, so each is sent at once, lest a burst of questions pile them up.
      if (std::holds_alternative<List>(message.body) || std::holds_alternative<Inspect>(message.body)) step();
    } catch (const Malformed& error) {
      agent_.count_rejection(fmt::format("a message: {}", error.what()), now());
    } catch (const Incompatible& error) {
      agent_.count_rejection(fmt::format("a message: {}", error.what()), now());
      // The header alone tells the peer who we are. Only the listening side answers, so this cannot bounce.
      if (!received.is_from_caller()) return;
      const Refusal refusal{.job = {}, .reason = Refusal::Reason::incompatible, .text = ""};
      network_.reply(received.link.route, frames_of({.sender = self_, .clock = 0, .body = refusal, .payload = {}}));
    }
  }

  void handle(const Refused& refused) { agent_.count_rejection(refused.what, now()); }

  void handle(const LinkFailed& /*failed*/) {}  // membership goes by silence alone

  void handle(const Signalled& signalled) {
    if (signalled.number != SIGHUP) is_stopping_ = true;
    if (is_stopping_) return;
    service_.reloading();
    reread_cluster_file();
    reread_keys();  // even if the file is broken, so that a removed key is shut out
    service_.ready();
  }

  void reread_cluster_file() {
    try {
      Reload reload = reconcile(cluster_, with_options(load_cluster(cluster_.path), options_), self_.name);
      if (reload.cluster.find(self_.name) == nullptr) {
        spdlog::info("{} no longer lists this node", cluster_.file);
        is_stopping_ = true;
        return;
      }
      if (!reload.needs_restart.empty())
        agent_.note(Level::warning, "restart this agent to change: " + join(reload.needs_restart));
      const bool has_changed = reload.cluster.digest() != cluster_.digest();
      cluster_ = std::move(reload.cluster);
      agent_.note(Level::notice, has_changed ? "reread the cluster file: " + format_count(cluster_.nodes.size(), "node")
                                             : "reread the cluster file: no change");
      if (!has_changed) return;
      const std::optional<double> capacity = node().capacity;
      agent_.revise({.roster = cluster_.roster(),
                     .capacity = capacity ? std::optional(*capacity * 1e9) : std::nullopt,
                     .memory_budget = hardware_.memory_budget(node()),
                     .file_digest = cluster_.digest(),
                     .maintenance = cluster_.maintenance(),
                     .stores = node().stores},
                    now());
    } catch (const InputError& error) {
      agent_.note(Level::warning, fmt::format("ignoring the changed cluster file: {}", error.what()));
    }
  }

  void reread_keys() {
    if (!cluster_.keys) return;
    std::vector<std::string> warnings;
    AllowList listed = load_allow_list({cluster_.keys.value_or(""), cluster_.node_names()}, warnings);
    const std::string count = format_count(listed.size(), "key");
    if (network_.replace_allow_list(std::move(listed)))
      agent_.note(Level::notice, "reread the keys: now admitting " + count);
    agent_.note_keys(network_.keys_digest());
    for (std::string& warning : warnings) agent_.note(Level::warning, std::move(warning));
  }

  [[nodiscard]] Frames frames_of(const Message& message) const {
    return {.header = Bytes::own(encode(message, cluster_.name, network_.integrity())), .payload = message.payload};
  }

  Network& network_;
  ClusterConfig cluster_;
  const DaemonOptions& options_;
  const Hardware& hardware_;
  Sender self_;
  OwnRoutes own_routes_;
  SinkRoutes sink_routes_;
  Agent agent_;
  ServiceManager service_;
  std::optional<HttpServer> metrics_;
  std::vector<Presence> presences_;
  Instant dismiss_callers_at_;
  Instant last_busy_;
  bool is_stopping_ = false;
  Workers workers_;
  std::optional<DeviceWorker> device_;
  std::optional<DiskWorker> disk_;
};

}  // namespace

void run_agent(ClusterConfig cluster, const DaemonOptions& options) {
  cluster = with_options(std::move(cluster), options);
  const NodeConfig& node = cluster.node_called(options.node);
  std::optional<StateDirectory> state;
  if (options.state) state.emplace(*options.state);
  keep_message_buffers_mapped();
  use_single_threaded_blas();
  const std::optional<Presence> starting = announce_start(cluster, node);
  const auto secret = options.keys ? PreferredSecret::folder_of_keys : PreferredSecret::systemd_credential;
  Network network(cluster.keys ? std::optional(load_node_keys({cluster.keys.value_or(""), cluster.node_names()},
                                                              node.name, secret, cluster.warnings))
                               : std::nullopt);
  for (const std::string& warning : cluster.warnings) spdlog::warn("{}", warning);
  // The device and the state come before listening, since they can take minutes. Until the device has started, SIGTERM
  // simply kills, since its driver may hang; and a driver's compiler may put its own signal handlers in place of ours.
  StartReport report{ServiceManager(!options.is_attached)};
  mask_reload_signal(SIG_BLOCK);
  const Hardware hardware(node, [&](const std::string& step) { report.note_step(step); });
  network.watch_signals({SIGTERM, SIGINT, SIGHUP});
  mask_reload_signal(SIG_UNBLOCK);
  std::optional<Restored> restored;
  if (state) {
    restored = state->load({.cluster = cluster.name, .node = node.name},
                           [&](std::size_t bytes) { report.note_state_read(bytes); });
  }
  listen(network, node);
  const AgentSettings settings = settings_of(cluster, node, hardware);
  spdlog::info("{} listens on {} {} keys: {}, {} kernels, OpenBLAS kernel {}, {:.3g} GFLOP/s {}, {} of memory",
               quote(node.name), node.listen.text(), cluster.keys ? "with" : "without",
               format_count(settings.threads, "thread"), settings.simd, settings.kernel, settings.rates.rate() / 1e9,
               node.capacity ? "declared" : "measured", format_bytes(settings.memory_budget));
  if (restored) {
    spdlog::info("keeps its state in {}, where it found the blocks of {}",
                 printable(options.state.value_or("").string()), format_count(restored->shards.size(), "stored part"));
  }
  lower_session_priority(node.nice);
  Daemon(network, cluster, options, hardware, settings, state, std::move(restored)).run();
  spdlog::info("stopped");
}

}  // namespace prorata
