#include "sink/client/driver.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "base/system/process.hpp"
#include "base/system/threads.hpp"
#include "config/host.hpp"
#include "config/machine.hpp"
#include "config/start_settings.hpp"
#include "wire/codec.hpp"
#include "wire/net/identity.hpp"
#include "wire/net/own_keys.hpp"
#include "wire/timing.hpp"

namespace prorata {
namespace {

// ZeroMQ encrypts on its I/O threads, and gives each connection to one of them.
std::size_t io_threads_for(const ClusterConfig& config) {
  constexpr std::size_t most = 8;
  return config.keys ? std::min({usable_cores(), config.nodes.size(), most}) : 1;
}

Instant now() { return std::chrono::steady_clock::now(); }

std::string user_at_host() {
  return fmt::format("{}@{}", environment_variable("USER").value_or(std::to_string(getuid())), Host::here().name);
}

std::vector<std::vector<std::uint64_t>> start_digests_by_node(const ClusterConfig& config) {
  std::vector<std::vector<std::uint64_t>> digests(config.nodes.size());
  std::ranges::transform(config.nodes, digests.begin(), start_digests);
  return digests;
}

}  // namespace

Driver::Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local)
    : Driver(config, std::move(local), config.keys ? std::optional(load_client_keys(*config.keys)) : std::nullopt) {}

Driver::Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local, const std::optional<Keys>& keys)
    : local_(std::move(local)),
      process_(getpid()),
      config_(config),
      network_(keys, resolve_with_system, io_threads_for(config)),
      session_({.id = keys ? bound_to_key(fresh_identity(), keys->own.public_key) : fresh_identity(),
                .nodes = config.roster().nodes,
                .tolerate = config.tolerate,
                // ZeroMQ copies a message three times to encrypt it, which is cheap while all copies stay in the cache.
                .upload_piece_bytes = config.keys ? piece_bytes_max / 4 : piece_bytes_max,
                .ignores_backlog = config.ignores_backlog,
                .relaying = config.relaying,
                .measures_links = !std::ranges::all_of(config.nodes, &Address::is_loopback, &NodeConfig::address),
                .file_digest = config.digest(),
                .keys_digest = network_.keys_digest(),
                .start_digests = start_digests_by_node(config),
                .for_each = on_all_cores,
                .holder_entries_min = entries_per_holder,
                .runs_errands = true,
                .client = keys ? "" : user_at_host()}) {
  for (const NodeConfig& node : config.nodes) node_at_.emplace(node.contact(), node_at_.size());
}

bool Driver::is_in_own_process() const { return getpid() == process_; }

CallQueue::Observer Driver::observe(CallQueue::Observer observer) {
  // A forked child can make no calls, and may have inherited the queue's mutex while it was locked.
  return is_in_own_process() ? calls_.set_observer(std::move(observer)) : nullptr;
}

void Driver::require_own_process() const {
  if (!is_in_own_process()) throw Error("a client cannot be used after fork(); connect again in the child");
}

void Driver::drive(std::coroutine_handle<> operation) {
  take_events(now());  // links may have broken since the last call
  session_.begin(operation);
  for (Instant observe_at = now() + CallQueue::observer_period;;) {
    const Session::Effects effects = session_.step(now());
    if (effects.checkpoint) calls_.notify_observer(*effects.checkpoint);
    send(effects.send);
    if (operation.done()) return;
    if (effects.errand) run_errand(effects.errand);
    take_events(effects.errand ? now() : std::min(effects.wake_at, observe_at));
    if (now() < observe_at) continue;
    observe_at = now() + CallQueue::observer_period;
    calls_.notify_observer(session_.activity);
  }
}

Driver& Driver::sibling() {
  std::call_once(has_sibling_, [this] {
    sibling_ = std::make_unique<Driver>(config_);
    sibling_->observe([this](const Activity& activity) { calls_.notify_observer(activity); });
  });
  return *sibling_;
}

// The errand stays on the caller's thread, as the user's code expects. The session passes to another until it returns.
void Driver::run_errand(const std::function<void()>& errand) {
  std::promise<void> returned;
  std::future<void> stepping = std::async(std::launch::async, [this, end = returned.get_future()] {
    while (end.wait_for(timing::job_tick / 2) == std::future_status::timeout) {
      take_events(now());
      send(session_.step(now()).send);
    }
  });
  const auto finish = [&] {
    calls_.lend(false);
    returned.set_value();
    stepping.get();
    session_.finish_errand();
  };
  calls_.lend(true);
  try {
    errand();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Driver::cancel() {
  send(session_.end());  // the destroyed task has queued the Close messages that cancel its jobs
  take_events(now());
}

void Driver::send(const std::vector<NodeMessage>& messages) {
  const SinkSettings& settings = session_.settings();
  for (const auto& [node, message] : messages) {
    const Contact contact = settings.nodes[node].contact();
    // An agent cannot dial a sink, so its results need a bulk connection that the sink has kept open or restored.
    if (std::holds_alternative<Receipt>(message.body))
      network_.keep_open({.to = contact, .route = routes_.of(Lane::bulk)});
    network_.send(
        {.to = contact, .route = routes_.of(lane_of(message))},
        {.header = Bytes::own(encode(message, config_.name, network_.integrity())), .payload = message.payload});
  }
}

void Driver::take_events(Instant deadline) {
  for (NetworkEvent& event : network_.wait(deadline)) {
    if (const auto* failed = std::get_if<LinkFailed>(&event)) {
      session_.note_trouble(node_at_.at(failed->link.to), failed->reason, failed->trouble);
    } else if (auto* received = std::get_if<Received>(&event)) {
      deliver(node_at_.at(received->link.to), received->frames);
    }
  }
}

void Driver::deliver(NodeId node, Frames& frames) {
  try {
    session_.receive(
        {.node = node,
         .message = decode(frames.header.span(), std::move(frames.payload), config_.name, network_.integrity())});
  } catch (const Incompatible& error) {
    session_.note_trouble(node, error.what(), Trouble::stranger);
  } catch (const Malformed&) {
    return;  // treated as lost, so it will be sent again
  }
}

}  // namespace prorata
