#include "sink/runtime/links.hpp"

#include <algorithm>
#include <set>

#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

constexpr double too_fast_to_time = 1e12;

// Returns the `nodes` that answer an Echo. After the first answer, the rest get a few times as long as that took.
Task<std::set<NodeId>> echo(Session& session, std::set<NodeId> nodes, Bytes payload) {
  const Stamp request = session.new_stamp();
  const Instant started = session.now();
  for (const NodeId node : nodes) session.send(node, Echo{request}, payload);
  std::set<NodeId> answered;
  for (Instant deadline = started + timing::echo_max; !nodes.empty() && session.now() < deadline;) {
    const std::vector<NodeMessage> messages = co_await session.wait_until(deadline);
    for (const NodeMessage& incoming : messages) {
      const auto* answer = incoming.as<Echo>();
      if (answer == nullptr || answer->request != request) continue;
      answered.insert(incoming.node);
      deadline = std::min(deadline, session.now() + (4 * (session.now() - started)) + timing::echo_slack);
    }
    std::erase_if(nodes, [&](NodeId node) { return answered.contains(node) || session.is_lost(node, request); });
  }
  co_return answered;
}

Task<std::optional<Duration>> round_trip(Session& session, NodeId node, Bytes payload) {
  const Instant started = session.now();
  std::set<NodeId> nodes;
  nodes.insert(node);
  const std::set<NodeId> answered = co_await echo(session, nodes, payload);
  co_return answered.empty() ? std::nullopt : std::optional(session.now() - started);
}

// Times a link with ever longer probes, and stops early on a slow link.
Task<void> measure(Session& session, NodeId node, Bytes longest) {
  const Bytes nothing;
  const std::optional<Duration> latency = co_await round_trip(session, node, nothing);
  for (std::size_t part = 64; latency && part >= 1; part /= 4) {
    const Bytes probe = longest.slice(0, divide_up(longest.size(), part));
    const std::optional<Duration> time = co_await round_trip(session, node, probe);
    const Duration taken = time.value_or(timing::echo_max) - *latency;
    session.links[node] = {
        .speed =
            taken < timing::echo_resolution ? too_fast_to_time : std::max(real(probe.size()) / to_seconds(taken), 1.0),
        .expires = session.now() + (time ? timing::link_speed_lifetime : timing::silent_link_lifetime),
        .too_short = taken < timing::echo_long_enough ? probe.size() : SIZE_MAX};
    if (taken >= timing::echo_long_enough) break;
  }
}

}  // namespace

Task<void> find_slow_links(Session& session, std::size_t bytes) {
  return measure_links(session, std::min(bytes, 4 * session.size() * session.settings().piece_bytes));
}

ByNode<double> link_factors(const Session& session) {
  constexpr double ample_speed = 125e6;  // 1 Gbit/s; a faster link, as within one machine, makes no other a slow one
  constexpr double slow_factor = 1.0 / 3;
  std::vector<double> speeds;
  for (const LinkRecord& link : session.links) {
    if (link.speed > 0) speeds.push_back(link.speed);
  }
  std::ranges::sort(speeds);
  ByNode<double> factors(session.size(), 1);
  for (NodeId node = 0; node < factors.size(); ++node) {
    if (session.links[node].speed == 0) continue;
    const double factor = session.links[node].speed / std::min(speeds[speeds.size() / 2], ample_speed);
    if (factor < slow_factor) factors[node] = factor;
  }
  return factors;
}

Task<void> measure_links(Session& session, std::size_t bytes) {
  const SinkSettings& settings = session.settings();
  if (!settings.measures_links || bytes < settings.piece_bytes) co_return;
  const std::size_t probe_bytes = std::clamp<std::size_t>(bytes / (8 * session.size()), 1, 4 * settings.piece_bytes);
  std::set<NodeId> due;
  for (NodeId node = 0; node < session.size(); ++node) {
    LinkRecord& link = session.links[node];
    if (session.now() < link.expires && probe_bytes / 4 < link.too_short) continue;
    link = {.expires = session.now() + timing::silent_link_lifetime};
    due.insert(node);
  }
  if (due.empty()) co_return;
  session.activity = {.phase = "timing the links"};
  const TimeLedger::Scope stage(session.times, TimedStage::agreeing);
  const Bytes nothing;
  const Bytes zeros = Bytes::own(std::string(probe_bytes, '\0'));
  const std::set<NodeId> awake = co_await echo(session, due, nothing);
  for (const NodeId node : awake) co_await measure(session, node, zeros);
}

}  // namespace prorata
