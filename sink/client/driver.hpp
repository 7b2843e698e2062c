#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <mutex>

#include "config/cluster.hpp"
#include "sink/client/call_queue.hpp"
#include "sink/client/local_cluster.hpp"
#include "sink/runtime/session.hpp"
#include "wire/net/network.hpp"
#include "wire/net/routes.hpp"

namespace prorata {

// Runs a session's operations on real sockets, on the calling thread. No operation runs between calls.
class Driver {
 public:
  // Throws ClusterError if the cluster has keys and this client has none.
  explicit Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local = nullptr);

  // `start` makes the operation's task from the session.
  template <typename Start>
  auto run(Start start) {
    require_own_process();
    std::list<CallQueue::Turn> turns;
    Driver* free = this;
    while (turns.emplace_front(free->calls_).is_borrowed()) free = &free->sibling();
    return free->run_in_turn(start);
  }

  [[nodiscard]] bool is_in_own_process() const;
  [[nodiscard]] const LocalCluster* local() const { return local_.get(); }
  CallQueue::Observer observe(CallQueue::Observer observer);  // returns the previous one

 private:
  Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local, const std::optional<Keys>& keys);

  template <typename Start>
  auto run_in_turn(Start& start) {
    try {
      auto task = start(session_);
      drive(task.handle());
      return task.result();
    } catch (...) {
      cancel();
      throw;
    }
  }

  Driver& sibling();
  void require_own_process() const;
  void run_errand(const std::function<void()>& errand);
  void drive(std::coroutine_handle<> operation);
  void cancel();
  void send(const std::vector<NodeMessage>& messages);
  void take_events(Instant deadline);
  void deliver(NodeId node, Frames& frames);

  std::unique_ptr<LocalCluster> local_;
  pid_t process_;
  ClusterConfig config_;
  std::map<Contact, NodeId> node_at_;
  CallQueue calls_;
  OwnRoutes routes_;
  Network network_;
  Session session_;
  std::once_flag has_sibling_;
  std::unique_ptr<Driver> sibling_;  // for the calls that an errand makes, such as a generator that reads a matrix
};

}  // namespace prorata
