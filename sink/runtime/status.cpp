#include "sink/runtime/status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "config/start_settings.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/spawned.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

using StatusPoll = Poll<Probe, Status>;
using Answers = ByNode<std::optional<Status>>;

bool is_settled(const Session& session, const Answers& by_node) {
  std::vector<std::string> answered;
  std::vector<const Status*> answers;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = by_node[node];
    if (!answer) continue;
    answered.push_back(session.settings().nodes[node].name);
    answers.push_back(&*answer);
  }
  if (answers.empty()) return false;
  const Status& first = *answers.front();
  return std::ranges::is_permutation(first.members, answered) &&
         std::ranges::all_of(answers, [&](const Status* answer) {
           return answer->settled && answer->view == first.view && answer->pass == first.pass;
         });
}

// The settings in this sink's cluster file that differ from the agent's, and that only a restart can change.
std::vector<std::string> keys_needing_restart(const SinkSettings& settings, NodeId node, const Status& status) {
  if (node >= settings.start_digests.size()) return {};
  return prorata::keys_needing_restart(status.start_digests, settings.start_digests[node]);
}

std::string advise_restart(const std::vector<std::string>& nodes, const std::vector<std::string>& keys) {
  std::string flags;
  for (const std::string& node : nodes) {
    const std::string word = escape_name(node);  // which has backslashes, unless the name is plain
    flags += word == node ? " --node " + word : fmt::format(R"( --node "{}")", word);
  }
  const bool is_one = nodes.size() == 1;
  return fmt::format(
      "{} started with another {} than this file gives, and rereading the file does not change that; restart {} with "
      "this file: run 'prorata up --restart{}'",
      join(nodes), join(keys), is_one ? "that agent" : "those agents", flags);
}

std::vector<std::string> differences(const Session& session, const Answers& by_node) {
  std::vector<std::string> differing;
  std::map<std::vector<std::string>, std::vector<std::string>> to_restart;  // nodes, by the keys that have changed
  std::vector<std::string> with_other_keys;
  std::set<std::string> unlisted;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = by_node[node];
    if (!answer) continue;
    const std::string& name = session.settings().nodes[node].name;
    if (const auto keys = keys_needing_restart(session.settings(), node, *answer); !keys.empty()) {
      to_restart[keys].push_back(name);
    } else if (answer->file_digest != session.settings().file_digest) {
      differing.push_back(name);
    }
    if (answer->keys_digest != session.settings().keys_digest) with_other_keys.push_back(name);
    unlisted.insert(answer->members.begin(), answer->members.end());
  }
  for (const Member& node : session.settings().nodes) unlisted.erase(node.name);
  std::vector<std::string> warnings;
  if (!differing.empty()) {
    warnings.push_back(fmt::format(
        "the cluster files differ: this one is not what {} {} with; copy it over theirs, then run 'prorata up'",
        join(differing), differing.size() == 1 ? "runs" : "run"));
  }
  for (const auto& [keys, nodes] : to_restart) warnings.push_back(advise_restart(nodes, keys));
  if (!with_other_keys.empty()) {
    warnings.push_back(
        fmt::format("the keys differ: those listed here are not the ones admitted by {}; give both sides the same "
                    ".public files, then run 'prorata up'",
                    join(with_other_keys)));
  }
  if (!unlisted.empty()) {
    warnings.push_back(fmt::format("the cluster has members that this file does not list: {}",
                                   join(std::vector(unlisted.begin(), unlisted.end()))));
  }
  return warnings;
}

std::vector<std::string> ailments(const std::string& name, const Status& status) {
  std::vector<std::string> found;
  if (!status.disk_trouble.empty())
    found.push_back(fmt::format("{} could not save: {}", quote(name), status.disk_trouble));
  if (status.excess_bytes > 0) {
    found.push_back(fmt::format(
        "{} holds more than its 'memory' of {} allows, by {}, and takes no new blocks until they have moved; if they "
        "do not, raise that, or remove stored matrices",
        quote(name), format_bytes(status.memory_budget), format_bytes(status.excess_bytes)));
  }
  return found;
}

ClusterStatus summarise(const Session& session, const Answers& by_node) {
  ClusterStatus cluster{
      .settled = is_settled(session, by_node), .agents = {}, .warnings = differences(session, by_node)};
  for (NodeId node = 0; node < session.size(); ++node) {
    if (const std::optional<Status>& status = by_node[node])
      std::ranges::move(ailments(session.settings().nodes[node].name, *status), std::back_inserter(cluster.warnings));
    const std::optional<Status>& answer = by_node[node];
    const Status status = answer.value_or(Status{});
    cluster.agents.push_back({.name = session.settings().nodes[node].name,
                              .address = session.settings().nodes[node].address,
                              .up = answer.has_value(),
                              .trouble = answer ? "" : session.trouble_of(node),
                              .capacity = status.capacity / 1e9,
                              .share = status.share,
                              .backlog = status.backlog,
                              .memory_used = status.memory_used,
                              .memory_budget = status.memory_budget,
                              .threads = status.threads,
                              .jobs = status.jobs,
                              .rounds = status.rounds,
                              .rejected_messages = status.rejected_messages,
                              .kernel = status.kernel,
                              .file_differs = answer && status.file_digest != session.settings().file_digest,
                              .block_times = status.block_times,
                              .simd = status.simd,
                              .storing = status.storing,
                              .device = status.device,
                              .device_name = status.device_name});
  }
  return cluster;
}

// Marks the named nodes, or all nodes if `names` is empty.
ByNode<bool> nodes_among(const Session& session, const std::vector<std::string>& names) {
  ByNode<bool> is_named(session.size(), names.empty());
  for (const std::string& name : names) is_named[session.node_called(name)] = true;
  return is_named;
}

bool is_any_missing(const Answers& by_node, const ByNode<bool>& is_awaited) {
  for (NodeId node = 0; node < by_node.size(); ++node) {
    if (is_awaited[node] && !by_node[node]) return true;
  }
  return false;
}

std::string why_unsettled(const Session& session, const Answers& by_node, const ByNode<bool>& is_awaited) {
  std::string down;
  std::string apart;
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = by_node[node];
    if (!answer) {
      if (is_awaited[node]) down += session.describe(node, session.trouble_of(node));
    } else if (!answer->settled || answer->members.size() != session.size()) {
      apart += session.describe(
          node, fmt::format("{} with {}", answer->settled ? "settled" : "still agreeing", join(answer->members)));
    }
  }
  if (!down.empty()) return "start these agents, or check their addresses:" + down;
  for (const std::string& difference : differences(session, by_node)) apart += "\n  " + difference;
  return "check that the agents can dial each other, and have the same cluster file:" + apart;
}

}  // namespace

Task<void> ping(Session& session) {
  StatusPoll poll(session, {});
  co_await poll.hear_all(0s);
  poll.require_an_answer();
}

Task<ClusterStatus> status(Session& session) {
  StatusPoll poll(session, {});
  co_await poll.hear_all(timing::poll_patience);
  poll.require_an_answer();
  co_return summarise(session, poll.answers());
}

Task<ClusterStatus> wait_until_settled(Session& session, Duration timeout, std::vector<std::string> names) {
  session.activity = {.phase = "waiting for the agents"};
  const ByNode<bool> is_awaited = nodes_among(session, names);
  const Instant deadline = session.now() + timeout;
  for (;;) {
    StatusPoll poll(session, {});
    const auto has_heard_enough = [&] {
      return poll.has_heard_all(timing::poll_patience) && !is_any_missing(poll.answers(), is_awaited);
    };
    const Instant started = session.now();
    const Instant look_ends = std::max(deadline, started + timing::poll_patience);
    while (!has_heard_enough() && session.now() < look_ends) co_await poll.next(look_ends);
    // Answers that were spread over a long time do not show one moment.
    const bool is_snapshot = session.now() - poll.first_answer().value_or(started) <= 2 * timing::poll_patience;
    if (is_snapshot && has_heard_enough() && is_settled(session, poll.answers()))
      co_return summarise(session, poll.answers());
    if (session.now() >= deadline) {
      throw ClusterError(fmt::format("the cluster has not settled within {:g} s; {}", to_seconds(timeout),
                                     why_unsettled(session, poll.answers(), is_awaited)));
    }
    co_await session.sleep(started + timing::settling_poll_period - session.now());
  }
}

Task<Snapshot> look(Session& session, std::optional<std::uint64_t> reopen, std::set<std::string> known) {
  Poll<Inspect, Inspection> poll(session, {.request = {}, .reopen = reopen});
  poll.tailor = [&](NodeId node, Inspect& inspect) {
    inspect.wants_history = !known.contains(session.settings().nodes[node].name);
  };
  const Instant deadline = session.now() + timing::monitor_patience;
  Spawned listing(session, list_until(session, deadline));
  while (!poll.has_heard_all(timing::monitor_patience) && session.now() < deadline) co_await poll.next(deadline);
  Snapshot seen{.status = {}, .inspections = poll.answers(), .is_lost = {}, .troubles = {}};
  Answers statuses;
  for (const std::optional<Inspection>& answer : seen.inspections) {
    seen.is_lost.push_back(!answer && session.is_lost(NodeId(statuses.size())));
    seen.troubles.push_back(session.kind_of_trouble(NodeId(statuses.size())));
    statuses.push_back(answer ? std::optional(answer->status) : std::nullopt);
  }
  seen.status = summarise(session, statuses);
  seen.matrices = co_await listing.join();
  co_return seen;
}

}  // namespace prorata
