#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agent/agreements.hpp"
#include "agent/endurance_test.hpp"
#include "agent/job_queue.hpp"
#include "agent/outbox.hpp"
#include "agent/store.hpp"
#include "consensus/membership.hpp"

namespace prorata {

struct AgentSettings {
  Member self;
  Roster roster;
  RateModel rates;
  std::size_t memory_budget = 0;
  std::size_t threads = 1;
  std::string kernel;
};

// All that an agent decides, with no sockets, threads or clock. The daemon and the simulation drive it alike:
// hand it whatever has happened, call step(), and do what that returns.
class Agent {
 public:
  struct Effects {
    std::vector<Envelope> send;
    std::optional<Batch> compute;  // to be handed back to finish_batch()
    std::vector<LogLine> log;
    Instant wake_at;
  };

  Agent(AgentSettings settings, Instant now);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() = default;

  void receive(const Message& message, Instant now);
  void finish_batch(const Batch& batch, Instant now);
  void count_rejection(const std::string& reason, Instant now);
  [[nodiscard]] Effects step(Instant now);

  [[nodiscard]] Status status() const;

 private:
  void handle(const Heartbeat& heartbeat, const Message& message);
  void handle(const View& view, const Message& message);
  void handle(const Gossip& gossip, const Message& message);
  void handle(const CatalogUpdate& update, const Message& message);
  void handle(const Probe& probe, const Message& message);
  void handle(const Propose& proposal, const Message& message);
  void handle(const List& list, const Message& message);
  void handle(const Open& open, const Message& message);
  void handle(const Receipt& receipt, const Message& message);
  void handle(const Pull& pull, const Message& message);
  void handle(const Pieces& delivery, const Message& message);
  void handle(const Close& close, const Message& message);

  [[nodiscard]] std::optional<Batch> next_batch();
  void step_membership();
  void follow_view();
  void merge(std::span<const Entry> entries);
  void send_entries(const std::string& address, std::span<const Entry> entries);

  AgentSettings settings_;
  AwakeClock clock_;
  Instant now_;  // by clock_
  Membership membership_;
  Agreements agreements_;
  Store store_;
  JobQueue jobs_;
  EnduranceTest endurance_;
  Outbox outbox_;
  std::uint64_t logical_time_ = 0;
  std::vector<Member> logged_members_;
  std::optional<Instant> batch_started_;  // in real time, since being stopped is part of being slow
  Instant last_job_seen_;
  std::uint64_t rejected_messages_ = 0;
  Instant may_warn_at_;
};

}  // namespace prorata
