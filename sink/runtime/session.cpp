#include "sink/runtime/session.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "wire/timing.hpp"

namespace prorata {

Session::Session(SinkSettings settings)
    : links(settings.nodes.size()),
      turnarounds(settings.nodes.size()),
      settings_(std::move(settings)),
      peers_(settings_.nodes.size()) {}

Session::Wait::~Wait() {
  std::erase(session_.waiting_, this);
  std::erase(session_.resuming_, this);
}

void Session::Wait::await_suspend(std::coroutine_handle<> task) {
  task_ = task;
  session_.waiting_.push_back(this);
}

void Session::receive(NodeMessage incoming) {
  const std::string& sender = incoming.message.sender.name;
  if (sender != settings_.nodes[incoming.node].name) {
    note_trouble(incoming.node, fmt::format("the agent there is {}; the cluster files differ", quote(sender)),
                 Trouble::stranger);
    return;
  }
  peers_[incoming.node] = {};
  catch_up(incoming.message.clock);
  times.bytes_received += incoming.message.payload.size();
  if (starting_ || !waiting_.empty()) inbox_.push_back(std::move(incoming));
}

void Session::note_trouble(NodeId node, std::string trouble, Trouble kind) {
  peers_[node] = {.asked = {}, .trouble = std::move(trouble), .kind = kind, .trouble_at = logical_time_};
}

void Session::begin(std::coroutine_handle<> operation) {
  starting_ = operation;
  activity = {};
}

Session::Effects Session::step(Instant now) {
  now_ = clock_.read(now);
  wake_at_ = never;
  resuming_.assign(waiting_.rbegin(), waiting_.rend());
  waiting_.clear();
  if (starting_) std::exchange(starting_, nullptr).resume();
  while (!resuming_.empty()) {  // one task may cancel another
    Wait* wait = resuming_.back();
    resuming_.pop_back();
    wait->messages_ = resuming_.empty() ? std::exchange(inbox_, {}) : inbox_;
    wait->task_.resume();
  }
  inbox_.clear();
  return {.send = std::exchange(outbox_, {}),
          .wake_at = clock_.to_real(wake_at_),
          .checkpoint = std::exchange(checkpoint_, {}),
          .errand = std::exchange(errand_, {})};
}

std::vector<NodeMessage> Session::end() {
  starting_ = nullptr;
  waiting_.clear();
  inbox_.clear();
  return std::exchange(outbox_, {});
}

Session::Wait Session::wait_until(Instant deadline) {
  wake_at_ = std::min({wake_at_, deadline, now_ + timing::job_tick});
  return Wait(*this);
}

Task<void> Session::run_errand(std::function<void()> errand) {
  if (!settings_.runs_errands) {
    errand();
    co_return;
  }
  errand_ = std::move(errand);
  for (is_on_errand_ = true; is_on_errand_;) co_await wait_until(never);
}

Task<void> Session::sleep(Duration time) {
  for (const Instant end = now_ + time; now_ < end;) co_await wait_until(end);
}

void Session::send(NodeId node, Body body, Bytes payload) {
  const bool is_answered = !std::holds_alternative<Close>(body) && !std::holds_alternative<CallEnd>(body);
  if (!peers_[node].asked && is_answered) peers_[node].asked = now_;
  times.bytes_sent += payload.size();
  outbox_.push_back({.node = node,
                     .message = {.sender = {.name = "", .id = settings_.id, .client = settings_.client},
                                 .clock = logical_time_,
                                 .body = std::move(body),
                                 .payload = std::move(payload)}});
}

std::optional<NodeId> Session::find(const std::string& name) const {
  const auto found = std::ranges::find(settings_.nodes, name, &Member::name);
  if (found == settings_.nodes.end()) return std::nullopt;
  return NodeId(found - settings_.nodes.begin());
}

NodeId Session::node_called(const std::string& name) const {
  if (const std::optional<NodeId> node = find(name)) return *node;
  throw InputError(fmt::format("the cluster file has no node {}", quote(name)));
}

bool Session::is_lost(NodeId node, Stamp since) const {
  const Peer& peer = peers_[node];
  return (peer.trouble && peer.trouble_at >= since.time) ||
         (peer.asked && now_ - *peer.asked > timing::node_silence_max);
}

std::string Session::trouble_of(NodeId node) const { return peers_[node].trouble.value_or("it does not answer"); }

std::string Session::describe(NodeId node, const std::string& trouble) const {
  return fmt::format("\n  {} at {}: {}", settings_.nodes[node].name, settings_.nodes[node].address, trouble);
}

void Session::require_permitted(NodeId node, const Refusal& refusal) const {
  if (refusal.reason != Refusal::Reason::forbidden) return;
  throw ReadOnlyError(
      "this client's key is read-only, so it cannot store, change or remove a matrix, even for a moment; use a matrix "
      "that is stored already, or a key that was made without --read-only:" +
      describe(node, refusal.text));
}

}  // namespace prorata
