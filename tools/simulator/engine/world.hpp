#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "agent/agent.hpp"
#include "base/random.hpp"
#include "sink/runtime/session.hpp"
#include "tools/simulator/engine/disk.hpp"
#include "tools/simulator/engine/timeline.hpp"

namespace prorata::sim {

struct Machine {
  double speed = 1e6;  // work per second, as it really is
  bool is_pinned = true;
  double believed_speed = 1e6;  // its capacity, or what it measures at start
  std::size_t memory = 64 * mebibyte;
  bool stores = true;
};

// Timings for a World that simulates only time: its matrices are zeros, never multiplied, and nothing is encoded.
struct Costs {
  std::function<Duration(std::size_t agent, std::size_t sink, std::size_t rows)> of_batch;
  std::function<Duration(std::size_t from, std::size_t to, const Message&, Duration latency)> of_message;
};

// Real Agent and Session state machines in virtual time, talking through the real codec. One seed gives one history.
// Processes are numbered: first the agents, then the sinks as they are added.
class World {
 public:
  using Operation = std::function<Task<void>(Session&)>;

  World(std::vector<Machine> machines, const Overlay& overlay, std::uint64_t seed);

  // Starts an agent as a new incarnation.
  void start(std::size_t agent);
  void start_all();
  std::size_t add_sink(std::size_t tolerate, std::size_t piece_bytes = piece_bytes_max);
  std::size_t add_sink(SinkSettings settings);  // overwrites settings.id and settings.nodes

  // Queues an operation on a sink. What it throws comes out of run_until().
  void submit(std::size_t sink, Operation operation);

  // Kills a process. If `refuses`, a sink that then dials it learns so at once.
  void crash(std::size_t process, bool refuses = true);
  void stop(std::size_t agent);                                              // as SIGTERM does
  void reread(std::size_t agent, const std::vector<std::size_t>& left_out);  // a cluster file without those nodes
  void interrupt(std::size_t sink);                                          // as Ctrl-C does
  void set_paused(std::size_t process, bool paused);
  void set_blocked(std::size_t from, std::size_t to, bool blocked);
  void unblock_all() { blocked_.clear(); }
  void rot(std::byte& place);  // flips a bit in an agent's memory, and so in any payload that is being sent from there
  void at(Duration after, std::function<void()> action);

  // Runs until `condition` holds, for `limit` at most. Returns whether it holds.
  bool run_until(const std::function<bool()>& condition, Duration limit);
  void run_for(Duration length);

  [[nodiscard]] Duration now() const { return events_.now(); }
  [[nodiscard]] std::size_t agents() const { return machines.size(); }
  [[nodiscard]] std::size_t processes() const { return processes_.size(); }
  [[nodiscard]] const Agent* agent(std::size_t index) const { return processes_[index].agent.get(); }
  [[nodiscard]] bool is_busy(std::size_t sink) const { return !processes_[sink].operations.empty(); }
  [[nodiscard]] std::uint64_t history_hash() const { return history_hash_; }

  // Whether these agents have settled in the same agreement, which has no other members.
  [[nodiscard]] bool have_settled(const std::vector<std::size_t>& indices) const;

  static std::string name_of(std::size_t agent);

  NetworkConditions network;
  std::vector<Machine> machines;
  std::map<std::size_t, Disk> disks;  // by agent; the others keep no state
  MaintenanceSettings maintenance;
  std::map<std::size_t, double> link_speeds;  // by process, in bytes of payload a second each way; or unlimited
  std::optional<Costs> costs;
  std::function<void(std::size_t agent, const Batch&)> on_batch;  // may tamper with the result
  std::function<void(std::size_t agent, const Agent::Effects&)> on_step;
  std::function<void(std::size_t from, std::size_t to, const Message&)> on_send;

 private:
  struct Process {
    std::unique_ptr<Agent> agent;
    std::unique_ptr<Session> session;
    std::deque<Operation> operations;
    std::optional<Task<void>> task;  // of the first operation
    std::uint64_t life = 0;          // raised by a crash, which voids the events posted before
    Duration clock_offset{};         // no two clocks agree
    bool is_paused = false;
    bool refuses = true;
    std::vector<std::function<void()>> inbox;
    std::optional<Duration> step_at;
    std::array<Duration, 2> link_free_at{};            // outwards and inwards
    std::array<std::deque<DiskOrder>, 2> disk_queues;  // small and bulk orders; each front is under way
  };

  [[nodiscard]] Instant clock_of(std::size_t process) const {
    return Instant(now() + processes_[process].clock_offset);
  }
  [[nodiscard]] Roster roster_without(std::span<const std::size_t> left_out) const;
  void post(std::size_t process, Duration after, std::function<void()> input);
  void wake(std::size_t process, Duration when);
  void step(std::size_t process);
  void step_agent(std::size_t index);
  [[nodiscard]] Duration compute(std::size_t agent, const Batch& batch);
  void start_disk_order(std::size_t agent, std::size_t queue);
  void step_sink(std::size_t index);
  void end_operation(std::size_t sink);
  void transmit(std::size_t from, std::size_t to, const Message& message);
  [[nodiscard]] Duration time_on_links(std::size_t from, std::size_t to, const Message& message);
  [[nodiscard]] bool has_rotted(const Bytes& payload, std::size_t rots_before) const;
  void deliver(std::size_t from, std::size_t to, const Bytes& header, const Bytes& payload, bool is_corrupt);
  void hand_over(std::size_t from, std::size_t to, Message message);

  Random random_;
  Roster roster_;
  std::deque<Process> processes_;
  std::map<Recipient, std::size_t> process_of_;
  std::set<std::pair<std::size_t, std::size_t>> blocked_;
  std::map<std::pair<std::size_t, std::size_t>, Duration> last_bulk_at_;
  std::vector<const std::byte*> rotted_;  // in order of time
  Timeline<std::function<void()>> events_;
  std::uint64_t history_hash_ = 0;
};

}  // namespace prorata::sim
