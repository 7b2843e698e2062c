#include "sink/status.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "sink/poll.hpp"

namespace prorata {
namespace {

using StatusPoll = Poll<Probe, Status>;

constexpr Duration patience = 1s;
constexpr Duration look_period = 40ms;

bool is_settled(const Session& session, const StatusPoll& poll) {
  std::vector<std::string> answered;
  std::vector<const Status*> answers;
  for (std::size_t node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = poll.answers()[node];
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

ClusterStatus summarise(const Session& session, const StatusPoll& poll) {
  ClusterStatus cluster{.settled = is_settled(session, poll), .agents = {}};
  for (std::size_t node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = poll.answers()[node];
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
                              .kernel = status.kernel});
  }
  return cluster;
}

std::string why_unsettled(const Session& session, const StatusPoll& poll) {
  std::string down;
  std::string apart;
  for (std::size_t node = 0; node < session.size(); ++node) {
    const std::optional<Status>& answer = poll.answers()[node];
    if (!answer) {
      down += session.describe(node, session.trouble_of(node));
    } else if (!answer->settled || answer->members.size() != session.size()) {
      apart += session.describe(
          node, fmt::format("{} with {}", answer->settled ? "settled" : "still agreeing", join(answer->members)));
    }
  }
  if (!down.empty()) return "start these agents, or check their addresses:" + down;
  return "check that the agents can dial each other, and have the same cluster file:" + apart;
}

}  // namespace

Task<Nothing> ping(Session& session) {
  StatusPoll poll(session, {});
  co_await poll.hear_all(0s);
  poll.require_an_answer();
  co_return Nothing{};
}

Task<ClusterStatus> status(Session& session) {
  StatusPoll poll(session, {});
  co_await poll.hear_all(patience);
  poll.require_an_answer();
  co_return summarise(session, poll);
}

Task<ClusterStatus> wait_until_settled(Session& session, Duration timeout) {
  session.activity = {.phase = "waiting for the agents"};
  const Instant deadline = session.now() + timeout;
  for (;;) {
    StatusPoll poll(session, {});
    const Instant started = session.now();
    const Instant look_ends = std::max(deadline, started + patience);
    while (poll.count() < session.size() && session.now() < look_ends) co_await poll.next(look_ends);
    // Answers that were spread over a long time do not show one moment.
    const bool is_snapshot = session.now() - poll.first_answer().value_or(started) <= patience;
    if (is_snapshot && poll.count() == session.size() && is_settled(session, poll)) co_return summarise(session, poll);
    if (session.now() >= deadline) {
      throw ClusterError(fmt::format("the cluster has not settled within {:g} s; {}", to_seconds(timeout),
                                     why_unsettled(session, poll)));
    }
    while (session.now() < started + look_period) co_await session.wait_until(started + look_period);
  }
}

}  // namespace prorata
