#pragma once

#include <algorithm>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/for_each.hpp"
#include "base/random.hpp"
#include "base/time.hpp"
#include "config/cluster.hpp"
#include "prorata/reports.hpp"
#include "sink/runtime/task.hpp"
#include "sink/runtime/time_ledger.hpp"
#include "wire/transfer.hpp"
#include "wire/trouble.hpp"

namespace prorata {

class Call;

struct SinkSettings {
  std::uint64_t id = 0;
  ByNode<Member> nodes;
  std::size_t tolerate = 0;
  std::size_t piece_bytes = piece_bytes_max;
  std::size_t inline_bytes = piece_bytes / 4;  // an X up to this size goes with the Open, saving a round trip
  std::size_t chunk_bytes = 32 * piece_bytes;  // of a matrix that is written or read bit by bit, held at once
  std::size_t upload_piece_bytes = piece_bytes;
  std::size_t k_max = Code::data_max;
  bool ignores_backlog = false;
  Relaying relaying = Relaying::if_it_pays;
  bool measures_links = false;  // false if the whole cluster is on one machine
  std::uint64_t file_digest = 0;
  std::uint64_t keys_digest = 0;
  ByNode<std::vector<std::uint64_t>> start_digests{};  // if there is a cluster file
  ForEach for_each = in_turn;                          // for scanning and encoding
  double holder_entries_min = 0;                       // as for a Granularity
  bool runs_errands = false;                           // whether the driver carries out Effects::errand
  std::string client{};                                // what it calls itself, for agents that have no key to go by

  // Pieces that pass between agents are smaller, so that a silent agent can be told from a slow link.
  [[nodiscard]] std::size_t peer_piece_bytes() const { return std::min(piece_bytes, piece_bytes_max / 4); }
};

// The measured speed of the link from this sink to one node.
struct LinkRecord {
  double speed = 0;  // in bytes a second; 0 while unknown
  Instant expires;
  std::size_t too_short = SIZE_MAX;  // the size of the last probe, if that was too short to time the link well
};

// The agents' standing shares and free memory, as they last gave them.
struct Survey {
  ByNode<std::optional<Offer>> offers;  // nullopt for a node that did not answer
  std::set<NodeId> not_storing;
  Instant expires;
};

// A message to or from a node. A NodeId is the node's position in the cluster file.
struct NodeMessage {
  NodeId node = 0;
  Message message;

  template <typename Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&message.body);
  }
};

// A sink's state: what it knows of each node, and the one operation that it is running. An operation is a Task that
// calls send() and awaits wait_until(). A driver feeds it with receive() and step(), and carries out the Effects.
// Session has no sockets, threads or clock, so the client, Maintenance and the simulator all run the same code.
class Session {
 public:
  struct Effects {
    std::vector<NodeMessage> send;
    Instant wake_at = never;
    std::optional<Activity> checkpoint;  // to show to the observer before `send` goes out
    std::function<void()> errand;        // to call while further steps go on; then call finish_errand()
  };

  explicit Session(SinkSettings settings);

  // For the driver

  void receive(NodeMessage incoming);
  void note_trouble(NodeId node, std::string trouble, Trouble kind = Trouble::unreachable);
  void catch_up(std::uint64_t logical_time) { logical_time_ = std::max(logical_time_, logical_time); }

  // `operation` runs in the following steps, until it is done or destroyed; then call end().
  void begin(std::coroutine_handle<> operation);
  [[nodiscard]] Effects step(Instant now);
  void finish_errand() { is_on_errand_ = false; }
  [[nodiscard]] std::vector<NodeMessage> end();

  // For operations

  // Several tasks may wait at once, and each receives every incoming message.
  class Wait : public std::suspend_always {
   public:
    explicit Wait(Session& session) : session_(session) {}
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

    void await_suspend(std::coroutine_handle<> task);
    [[nodiscard]] std::vector<NodeMessage> await_resume() { return std::move(messages_); }

   private:
    friend class Session;

    Session& session_;
    std::coroutine_handle<> task_;
    std::vector<NodeMessage> messages_;
  };

  // Suspends until the next step, at `deadline` at the latest, and gives the messages that have arrived.
  [[nodiscard]] Wait wait_until(Instant deadline);
  [[nodiscard]] Wait yield() { return wait_until(now_); }
  void hurry() { wake_at_ = now_; }  // wakes every waiting task at once

  void send(NodeId node, Body body, Bytes payload = {});

  // Gives the observer a last chance to cancel the operation, before what this step sends has gone out.
  void checkpoint() { checkpoint_ = activity; }

  // Calls the user's code, which may take any time. Meanwhile the operation's other tasks keep its jobs open.
  Task<void> run_errand(std::function<void()> errand);
  Task<void> sleep(Duration time);

  // Later than every stamp that this sink has heard of.
  [[nodiscard]] Stamp new_stamp() { return {.time = ++logical_time_, .sink = settings_.id}; }
  [[nodiscard]] std::uint64_t new_seed() { return Random(new_stamp().time).next() ^ settings_.id; }

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] const SinkSettings& settings() const { return settings_; }
  [[nodiscard]] std::size_t size() const { return peers_.size(); }
  [[nodiscard]] std::optional<NodeId> find(const std::string& name) const;
  [[nodiscard]] NodeId node_called(const std::string& name) const;  // throws InputError

  // Whether the node is unreachable or has long been silent. A wrong guess costs speed or fails a job, never
  // correctness. A link failure from before the stamp `since` is ignored, because the link may work again.
  [[nodiscard]] bool is_lost(NodeId node, Stamp since = {}) const;
  [[nodiscard]] bool awaits(NodeId node) const { return peers_[node].asked.has_value(); }
  [[nodiscard]] std::string trouble_of(NodeId node) const;
  [[nodiscard]] Trouble kind_of_trouble(NodeId node) const { return peers_[node].kind; }
  [[nodiscard]] std::string describe(NodeId node, const std::string& trouble) const;
  // Throws ReadOnlyError if that is why the node refuses, since no other agent would answer otherwise.
  void require_permitted(NodeId node, const Refusal& refusal) const;

  Activity activity;
  ByNode<LinkRecord> links;
  ByNode<std::optional<Turnaround>> turnarounds;  // that the nodes have yet to be told
  Survey survey;
  TimeLedger times;
  Call* call = nullptr;  // that is under way

 private:
  struct Peer {
    std::optional<Instant> asked;  // when the oldest unanswered message was sent
    std::optional<std::string> trouble;
    Trouble kind = Trouble::unreachable;
    std::uint64_t trouble_at = 0;  // in logical time
  };

  SinkSettings settings_;
  ByNode<Peer> peers_;
  AwakeClock clock_;
  Instant now_;
  std::uint64_t logical_time_ = 0;
  std::coroutine_handle<> starting_;
  std::vector<Wait*> waiting_;
  std::vector<Wait*> resuming_;  // in this step
  Instant wake_at_ = never;
  std::vector<NodeMessage> inbox_;
  std::vector<NodeMessage> outbox_;
  std::optional<Activity> checkpoint_;
  std::function<void()> errand_;
  bool is_on_errand_ = false;
};

}  // namespace prorata
